package marker

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads text such as 90s, 1h30m or 2d12h. Only 0 needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if positive, negative := strings.CutPrefix(text, "-"); negative {
		return 0, fmt.Errorf("duration %q is negative: write %q", text, positive)
	}
	if text != "0" && isDecimal(text) {
		return 0, fmt.Errorf("duration %q has no unit: write %[2]ss, %[2]sm or %[2]sh", text, text)
	}
	days, rest := "0", text
	if before, after, found := strings.Cut(text, "d"); found {
		days, rest = before, "0s"+after
	}
	count, daysErr := strconv.ParseFloat(days, 64)
	duration, err := time.ParseDuration(rest)
	if err != nil || daysErr != nil || !isDecimal(days) {
		return 0, fmt.Errorf("%q is not a duration: write one such as 90s, 5m, 1h30m or 2d", text)
	}
	if count*float64(day)+float64(duration) >= math.MaxInt64 {
		return 0, fmt.Errorf("duration %q is longer than 290 years", text)
	}
	return time.Duration(count*float64(day)) + duration, nil
}

func isDecimal(text string) bool {
	return text != "" && strings.Trim(text, "0123456789.") == ""
}
