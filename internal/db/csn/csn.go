// Package csn makes and reads change sequence numbers. One has OpenLDAP's form,
// TIME#COUNT#SERVER#MODIFIER, and sorts as text.
package csn

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	timeLayout = "20060102150405.000000Z"
	maxCount   = 0xffffff
)

// Next returns a CSN above last, whatever the clock says.
func Next(last string, now time.Time, serverID int) string {
	const timeEnd, countEnd = len(timeLayout), len(timeLayout) + len("#000000")
	stamp, count := string(appendTime(make([]byte, 0, 32), now)), int64(0)
	if len(last) >= countEnd && stamp <= last[:timeEnd] {
		stamp = last[:timeEnd]
		count, _ = strconv.ParseInt(last[timeEnd+1:countEnd], 16, 32)
		if count++; count > maxCount {
			lastTime, _ := time.Parse(timeLayout, stamp)
			stamp, count = lastTime.Add(time.Microsecond).Format(timeLayout), 0
		}
	}
	csn := appendHex(appendHex(append(make([]byte, 0, 64), stamp...), count, 6), int64(serverID), 3)
	return string(appendHex(csn, 0, 6))
}

// appendTime is Format with timeLayout, which is slow, for the years from 1000 on.
func appendTime(dst []byte, at time.Time) []byte {
	year, month, day := at.UTC().Date()
	hour, minute, second := at.UTC().Clock()
	dst = strconv.AppendInt(dst, int64(year*1e4+int(month)*100+day)*1e6+int64(hour*1e4+minute*100+second), 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+int64(at.Nanosecond()/1000), 10) // as in appendHex
	dst[point] = '.'
	return append(dst, 'Z')
}

func appendHex(dst []byte, number int64, digits int) []byte {
	// The extra digit keeps the leading zeros, and then gives way to the separator.
	start := len(dst)
	dst = strconv.AppendInt(dst, number|1<<(4*digits), 16)
	dst[start] = '#'
	return dst
}

// JustAfter returns a CSN above csn and below any that is issued after it.
func JustAfter(csn string) string {
	last := strings.LastIndexByte(csn, '#') + 1
	modifier, _ := strconv.ParseInt(csn[last:], 16, 32)
	return fmt.Sprintf("%s%06x", csn[:last], min(modifier+1, maxCount))
}

// WithoutModifier undoes JustAfter.
func WithoutModifier(csn string) string { return csn[:strings.LastIndexByte(csn, '#')+1] + "000000" }

// TimeAfter returns now, or the time in csn if the clock is behind that.
func TimeAfter(csn string, now time.Time) time.Time {
	if issued, _ := time.Parse(timeLayout, csn[:min(len(csn), len(timeLayout))]); issued.After(now) {
		return issued.Add(time.Microsecond)
	}
	return now
}

// Mark returns a CSN as a number that a float64 holds: its microseconds, plus its count. A change takes
// more than a microsecond, so marks rise with CSNs, but for a moment after a clock that went back has caught up.
func Mark(csn string) uint64 {
	const timeEnd, countEnd = len(timeLayout), len(timeLayout) + len("#000000")
	if len(csn) < countEnd {
		return 0
	}
	issued, _ := time.Parse(timeLayout, csn[:timeEnd])
	count, _ := strconv.ParseInt(csn[timeEnd+1:countEnd], 16, 32)
	return uint64(max(0, issued.UnixMicro()+count))
}

// Time returns a Generalized Time that sorts as text.
func Time(csn string) string {
	stamp, _, _ := strings.Cut(csn, "#")
	return stamp
}

// At returns the text that sorts below the CSNs issued from t on, and above all earlier ones.
func At(t time.Time) string { return t.UTC().Format(timeLayout) }

// Parse returns when a CSN was issued, and by which server.
func Parse(csn string) (stamp time.Time, serverID int, err error) {
	if parts := strings.Split(csn, "#"); len(parts) == 4 {
		stamp, timeErr := time.Parse(timeLayout, parts[0])
		if id, idErr := strconv.ParseUint(parts[2], 16, 12); timeErr == nil && idErr == nil {
			return stamp, int(id), nil
		}
	}
	return time.Time{}, 0, fmt.Errorf("the CSN %q is malformed", csn)
}
