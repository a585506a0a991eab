package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const usualFlushMs = 3

// A disk is a running faulty-disk, whose source lists the commands.
type disk struct {
	claim   sync.Mutex // held by the fault that is using it
	path    string
	talking sync.Mutex
	input   io.Writer
	output  io.Reader
}

func mountDisk(name string, seed uint64) *disk {
	d := &disk{path: "/run/disks/" + name}
	must(os.MkdirAll(d.path, 0o700))
	cmd := command(filepath.Join(*helpers, "faulty-disk"), d.path, fmt.Sprint(seed))
	d.input, d.output = got(cmd.StdinPipe()), got(cmd.StdoutPipe())
	start("disk of "+name, cmd)
	d.tell("slow", usualFlushMs)
	return d
}

func (d *disk) tell(command string, amount int) (answer int) {
	d.talking.Lock()
	defer d.talking.Unlock()
	fmt.Fprintln(d.input, command, amount)
	if _, err := fmt.Fscanln(d.output, &answer); err != nil {
		die("faulty-disk has failed on %s; it needs /dev/fuse: %v", d.path, err)
	}
	return answer
}

func (d *disk) errors() int { return d.tell("errors", 0) }

// pickByte picks a place in a file, but not in the zeros that keep space at its end. Segments get
// half of the picks, and the journal and the other files at the top a quarter.
func (d *disk) pickByte(dice *rand.Rand) (path string, position int, found bool) {
	pattern := []string{"*/*.log", "*/*.log", "*/*", "*"}[dice.IntN(4)]
	names := got(fs.Glob(os.DirFS(d.path), pattern))
	for _, i := range dice.Perm(len(names)) {
		path = filepath.Join(d.path, names[i])
		content, _ := os.ReadFile(path) // a directory has none
		if size := len(bytes.TrimRight(content, "\x00")); size > 0 {
			return path, dice.IntN(size), true
		}
	}
	return "", 0, false
}

// spoil has the change made at some place in some file, and then flushes that file.
func (d *disk) spoil(dice *rand.Rand, what string, change func(*os.File, int64)) bool {
	path, position, found := d.pickByte(dice)
	if found {
		log.Printf("%s %s at %d of %d", what, path, position, got(os.Stat(path)).Size())
		file := got(os.OpenFile(path, os.O_RDWR, 0))
		change(file, int64(position))
		must(file.Sync())
		must(file.Close())
	}
	return found
}

func (d *disk) flipBit(dice *rand.Rand) bool {
	return d.spoil(dice, "flipping a bit of", func(file *os.File, position int64) {
		var one [1]byte
		got(file.ReadAt(one[:], position))
		one[0] ^= 1 << dice.IntN(8)
		got(file.WriteAt(one[:], position))
	})
}

func (d *disk) truncateFile(dice *rand.Rand) bool {
	return d.spoil(dice, "truncating", func(file *os.File, position int64) {
		must(file.Truncate(position))
	})
}

func (d *disk) wipe(*rand.Rand) bool {
	for _, entry := range got(os.ReadDir(d.path)) {
		must(os.RemoveAll(filepath.Join(d.path, entry.Name())))
	}
	d.tell("sync", 0)
	return true
}

// segments returns a partition's segments end to end, as far as they can be read.
func (d *disk) segments(partition fmt.Stringer) (content []byte) {
	entries, _ := os.ReadDir(filepath.Join(d.path, partition.String()))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".log") {
			segment, _ := os.ReadFile(filepath.Join(d.path, partition.String(), entry.Name()))
			content = append(content, segment...)
		}
	}
	return content
}
