// Command watch shows the Go API: it launches a command, takes one sample of
// it, and then watches it to its verdict.
//
//	go run ./examples/watch local ./examples/hello.sh
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"jobmon/controller"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: watch HOST COMMAND [ARG...]")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string, command []string) error {
	jobmon, err := controller.New(controller.Options{})
	if err != nil {
		return err
	}
	defer jobmon.Close()
	host, err := jobmon.Host(address)
	if err != nil {
		return err
	}
	launched, err := host.Launch(ctx, controller.Job{Command: command})
	if err != nil {
		return err
	}
	job := string(launched.Job)

	sample, err := host.Sample(ctx, job, nil)
	if err != nil {
		return err
	}
	fmt.Println("one sample:", sample.Summary(), "with the runner", sample.Runner)

	report, err := host.Watch(ctx, job, controller.WatchOptions{Every: time.Second}, func(sample controller.Sample) error {
		_, err := fmt.Println(sample.Line())
		return err
	})
	if err == nil && !report.Passed {
		err = fmt.Errorf("job %s is %s", job, report.Last.Summary())
	}
	return err
}
