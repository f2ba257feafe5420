package schema

import (
	"strconv"
	"strings"
	"time"
)

// FormatTime writes t as a Generalized Time, to the second.
func FormatTime(t time.Time) string { return t.UTC().Format("20060102150405Z") }

// normalizeTime rewrites a Generalized Time (RFC 4517 section 3.3.13) in UTC,
// so that its bytes sort in the order of time.
func normalizeTime(value string) (string, bool) {
	end := strings.IndexAny(value, "Z+-")
	if end < 0 {
		return "", false
	}
	clock, fraction, hasFraction := strings.Cut(strings.Replace(value[:end], ",", ".", 1), ".")
	var unit time.Duration // what the fraction is a fraction of
	switch len(clock) {
	case 10:
		clock, unit = clock+"0000", time.Hour
	case 12:
		clock, unit = clock+"00", time.Minute
	case 14:
		unit = time.Second
	}
	offset, ok := parseOffset(value[end:])
	if !ok || unit == 0 || !isDigits(clock) || hasFraction && !isDigits(fraction) {
		return "", false
	}
	if minute, isLeapSecond := strings.CutSuffix(clock, "60"); isLeapSecond {
		clock, offset = minute+"59", offset-time.Second
	}
	t, err := time.Parse("20060102150405", clock)
	if err != nil {
		return "", false
	}
	if hasFraction {
		share, _ := strconv.ParseFloat("0."+fraction, 64)
		t = t.Add(time.Duration(share*float64(unit) + 0.5))
	}
	t = t.Add(-offset)
	return t.Format("20060102150405.999999999"), 0 <= t.Year() && t.Year() <= 9999
}

// parseOffset reads Z, +hh or +hhmm.
func parseOffset(zone string) (time.Duration, bool) {
	if zone == "Z" {
		return 0, true
	}
	if len(zone) == 3 {
		zone += "00"
	}
	if len(zone) != 5 || zone[0] == 'Z' || !isDigits(zone[1:]) || zone[1:3] > "23" || zone[3:] > "59" {
		return 0, false
	}
	offset, err := time.ParseDuration(zone[:3] + "h" + zone[3:] + "m")
	return offset, err == nil
}
