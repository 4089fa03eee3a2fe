package plan

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"time"

	"jobmon/controller"
	"jobmon/marker"
)

// An Option is a launch option: a value of its Form, or expressions that give one.
type Option[Form any] struct{ value Template }

// UnmarshalYAML implements yamlfile.Unmarshaler.
func (o *Option[Form]) UnmarshalYAML(decode func(any) error) error {
	if o.form() != reflect.TypeFor[ExitCodes]() {
		return decode(&o.value)
	}
	var codes Many[string]
	err := decode(&codes)
	o.value.Text = strings.Join(codes, ",")
	return err
}

// An option is an *Option of any form, which may be nil.
type option interface {
	form() reflect.Type
	template() *Template
}

func (*Option[Form]) form() reflect.Type { return reflect.TypeFor[Form]() }

func (o *Option[Form]) template() *Template {
	if o == nil {
		return nil
	}
	return &o.value
}

// options yields the options that the step sets, by their keys.
func (s *Step) options() iter.Seq2[string, *Template] {
	return func(yield func(string, *Template) bool) {
		for field, value := range reflect.ValueOf(&s.Launch).Elem().Fields() {
			if o, is := value.Interface().(option); is && o.template() != nil && !yield(field.Tag.Get("yaml"), o.template()) {
				return
			}
		}
		if s.ReadyTimeout != nil {
			yield("ready-timeout", s.ReadyTimeout.template())
		}
	}
}

// FixedOptions yields the launch options that are set and hold no expression, by their keys.
func (s *Step) FixedOptions(yield func(key, text string) bool) {
	for key, t := range s.options() {
		if !strings.Contains(t.Text, opening) && !yield(key, t.Text) {
			return
		}
	}
}

// OptionText shows a launch option, as in "timeout 5m" or "sudo".
func OptionText(key, text string) string {
	if key == "sudo" && strings.EqualFold(text, "true") {
		return key
	}
	return key + " " + text
}

func checkOption(key string, t *Template) error {
	if len(t.expressions) > 0 {
		return trusted(t, "choose how a job is run or judged")
	}
	return setOption(new(controller.Job), key, t.Text)
}

// setOption gives a job an option, as it would be typed.
func setOption(job *controller.Job, key, text string) (err error) {
	switch key {
	case "sudo":
		if job.Sudo = strings.EqualFold(text, "true"); !job.Sudo && !strings.EqualFold(text, "false") {
			err = fmt.Errorf("%.40q is not true or false", text)
		}
	case "max-attempts":
		if job.MaxAttempts, err = strconv.Atoi(text); err != nil || job.MaxAttempts < 1 {
			err = fmt.Errorf("%.40q is not a whole number from 1", text)
		}
	case "ok-exit":
		job.OKExit, err = ParseExitCodes(text)
	case "run-as":
		job.RunAs = text
	case "on-reboot":
		job.OnReboot = marker.RebootPolicy(text)
	case "progress-regex":
		job.ProgressRegex = text
	case "timeout":
		job.Timeout, err = marker.ParseDuration(text)
	default:
		length := map[string]*time.Duration{
			"grace": &job.Grace, "stall-after": &job.StallAfter, "verify-timeout": &job.VerifyTimeout, "ready-timeout": &job.ReadyTimeout,
		}[key]
		if length == nil {
			return errors.New("there is no such option")
		} else if *length, err = marker.ParseDuration(text); err == nil && *length == 0 {
			err = errors.New("it must be greater than zero")
		}
	}
	return err
}
