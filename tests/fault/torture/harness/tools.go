package main

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"mq/tests/torture/history"
)

// exposed holds the tools that faults may kill or pause.
var exposed struct {
	sync.Mutex
	tools []*process
}

func startExposed(name string, cmd *exec.Cmd) *process {
	p := start(name, cmd)
	exposed.Lock()
	defer exposed.Unlock()
	exposed.tools = append(exposed.tools, p)
	return p
}

func pickTool(dice *rand.Rand) *process {
	exposed.Lock()
	defer exposed.Unlock()
	exposed.tools = slices.DeleteFunc(exposed.tools, func(p *process) bool { return !p.running() })
	if len(exposed.tools) == 0 {
		return nil
	}
	return exposed.tools[dice.IntN(len(exposed.tools))]
}

// judgeTool waits for the end. No fault here is a reason to fail for good, or to report a loss.
func judgeTool(p *process, allowed ...int) int {
	status := p.status()
	if !slices.Contains(append(allowed, 0, tryAgain, killed, terminated), status) {
		complain(history.Failure, "%v", p)
	}
	return status
}

// runUntil lets a tool that follows run until it ends or is no longer wanted.
func runUntil(ctx context.Context, p *process) {
	defer context.AfterFunc(ctx, func() { p.signal(syscall.SIGTERM) })()
	judgeTool(p)
}

// feed writes lines for so many beats, unless the context or the reader ends first.
func feed(ctx context.Context, to io.Writer, beats int, like history.Send) (sends []*history.Send) {
	for ; beats > 0 && rest(ctx, beat); beats-- {
		for range 2 {
			like.Size = someSize()
			send := past.Send(like)
			sends = append(sends, send)
			if _, err := to.Write(append(history.Value(send.ID, send.Size), '\n')); err != nil {
				return sends
			}
		}
	}
	return sends
}

func acknowledgeAll(sends []*history.Send) {
	for _, send := range sends {
		past.Acknowledge(send, nil)
	}
}

func startProduce(life string, options ...string) (*process, io.WriteCloser) {
	codec := []string{"none", "gzip", "snappy", "lz4", "zstd"}[rand.IntN(5)]
	cmd := command(append([]string{"mq-produce", mixed, "--timeout", "10s", "-z", codec}, options...)...)
	input := got(cmd.StdinPipe())
	return startExposed(life, cmd), input
}

func produceLines(ctx context.Context, life string) {
	p, input := startProduce(life)
	sends := feed(ctx, input, 5+rand.IntN(15), history.Send{Writer: life, Topic: mixed})
	input.Close()
	if judgeTool(p) == 0 {
		acknowledgeAll(sends)
	}
}

// One run in five is aborted by a signal. A failure that admits no doubt is taken at its word.
func produceAtomically(ctx context.Context, life string) {
	p, input := startProduce(life, "--atomic", "--atomic-timeout", transactionTimeout.String())
	defer input.Close()
	transaction := past.Begin(life)
	sends := feed(ctx, input, 1+rand.IntN(5),
		history.Send{Writer: life, Topic: mixed, Transaction: transaction})
	if rand.IntN(5) == 0 {
		past.End(transaction, history.Failed)
		p.signal(syscall.SIGTERM)
		judgeTool(p, 1)
		return
	}
	past.AskCommit(transaction)
	input.Close()
	switch status := judgeTool(p); {
	case status == 0:
		acknowledgeAll(sends)
		past.End(transaction, history.OK)
	case status == tryAgain && !strings.Contains(p.said, "not known"):
		past.End(transaction, history.Failed)
	}
}

// shipLog writes a file that mq-produce --resume ships. A last run answers for all of it.
func shipLog(ctx context.Context) {
	file := got(os.Create("shipped"))
	arguments := []string{"mq-produce", "--resume", "shipper", mixed, file.Name()}
	shippers := newCrew()
	shippers.repeat("shipper", func(ctx context.Context, life string) {
		runUntil(ctx, startExposed(life, command(append(arguments, "--follow")...)))
	})
	sends := feed(ctx, file, 1<<30, history.Send{Writer: "shipper", Topic: mixed})
	must(file.Close())
	shippers.dismiss()
	insist(arguments...)
	acknowledgeAll(sends)
}

// idHeader names a tombstone, which has no value to do that.
const idHeader = "id"

func consume(take func(history.Record), options ...string) *exec.Cmd {
	cmd := command(append([]string{"mq-consume", "--format", `%t|%p|%o|%h|%s\n`}, options...)...)
	cmd.Stdout = &lines{take: func(line []byte) {
		fields := bytes.SplitN(line, []byte{'|'}, 5)
		if len(fields) < 5 {
			complain(history.Phantom, "mq-consume printed %.100q", line)
			return
		}
		var record history.Record
		record.Topic = string(fields[0])
		record.Index = int32(got(strconv.Atoi(string(fields[1]))))
		record.Offset = got(strconv.ParseInt(string(fields[2]), 10, 64))
		if id, found := bytes.CutPrefix(fields[3], []byte(idHeader+"=")); found {
			record.ID = string(id)
		} else {
			record.ID = history.Identify(fields[4])
		}
		take(record)
	}}
	return cmd
}

func consumeAs(reader *history.Reader, options ...string) *exec.Cmd {
	return consume(func(record history.Record) { past.Read(reader, record, nil) }, options...)
}

// It is not exposed, since each new life would read everything again.
func followWithTool(group string, topics []string) job {
	return func(ctx context.Context, life string) {
		reader := &history.Reader{Name: life, Group: group, Assigned: true}
		runUntil(ctx, start(life, consumeAs(reader, append([]string{"-f"}, topics...)...)))
	}
}

func shareWithTool(group string, topics []string) job {
	return func(ctx context.Context, life string) {
		reader := &history.Reader{Name: life, Group: group}
		options := append([]string{"-f", "-g", group}, topics...)
		runUntil(ctx, startExposed(life, consumeAs(reader, options...)))
	}
}

func copyWithTool(ctx context.Context, life string) {
	runUntil(ctx, startExposed(life, command("mq-consume", "-f", "-g", ourCopy, "--into", ourCopy, mixed)))
	rest(ctx, time.Duration(rand.IntN(1000))*time.Millisecond)
}
