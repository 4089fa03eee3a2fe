// Package xsd reads XML as a tree, and the XML Schema types that WS-Man and task definitions use.
package xsd

import (
	"encoding/xml"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Element is any XML element. The methods of a nil Element find nothing, so calls can be chained.
type Element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Children []*Element `xml:",any"`
	Text     string     `xml:",chardata"`
}

// All returns the children of one name.
func (e *Element) All(space, name string) (found []*Element) {
	if e == nil {
		return nil
	}
	for _, child := range e.Children {
		if child.XMLName == (xml.Name{Space: space, Local: name}) {
			found = append(found, child)
		}
	}
	return found
}

// Child follows a path of names within one namespace.
func (e *Element) Child(space string, path ...string) *Element {
	for _, name := range path {
		found := e.All(space, name)
		if found == nil {
			return nil
		}
		e = found[0]
	}
	return e
}

// Attr returns an attribute, whatever its namespace.
func (e *Element) Attr(name string) string {
	if e == nil {
		return ""
	}
	for _, attr := range e.Attrs {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// Value returns the text without the space around it.
func (e *Element) Value() string {
	if e == nil {
		return ""
	}
	return strings.TrimSpace(e.Text)
}

// True reports whether text is a true xs:boolean. Like WinRM, it ignores letter case.
func True(text string) bool { return text == "1" || strings.EqualFold(text, "true") }

var duration = regexp.MustCompile(`^P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

// Duration parses an xs:duration, such as PT72H.
func Duration(text string) (total time.Duration, ok bool) {
	match := duration.FindStringSubmatch(text)
	if match == nil || text == "P" || strings.HasSuffix(text, "T") {
		return 0, false
	}
	const day = 24 * time.Hour
	for i, unit := range []time.Duration{365 * day, 30 * day, day, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(match[i+1], 64)
		total += time.Duration(count * float64(unit))
	}
	return total, true
}
