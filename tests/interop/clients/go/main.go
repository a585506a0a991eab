// Drives franz-go or sarama, whichever the first argument names, as ../scenarios.bats describes.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

type driver interface {
	produce(topic, codec string, lines []line)
	consume(untilTerminated context.Context, group, topic string)
	copy(group, from, to string, count int)
	change()
	inspect()
}

type line struct{ key, value string }

var (
	brokers  = strings.Split(os.Getenv("MQ_BROKER"), ",")
	password = os.Getenv("CLIENT_PASSWORD")
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

func readLines() (lines []line) {
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		key, value, _ := strings.Cut(input.Text(), " ")
		lines = append(lines, line{key, value})
	}
	check(input.Err())
	return lines
}

func printRecord(header string, headerValue, key, value []byte) {
	fmt.Printf("%s=%s %s %s\n", header, headerValue, key, value)
}

func main() {
	client := map[string]driver{"franz-go": franzDriver{}, "sarama": saramaDriver{}}[os.Args[1]]
	switch verb, arguments := os.Args[2], os.Args[3:]; verb {
	case "produce":
		client.produce(arguments[0], arguments[1], readLines())
	case "consume":
		untilTerminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		client.consume(untilTerminated, arguments[0], arguments[1])
	case "copy":
		client.copy(arguments[0], arguments[1], arguments[2], must(strconv.Atoi(arguments[3])))
	case "change":
		client.change()
	case "inspect":
		client.inspect()
	default:
		log.Fatalf("no such verb: %s", verb)
	}
}
