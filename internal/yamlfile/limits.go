package yamlfile

import "github.com/goccy/go-yaml/token"

// MaxSize is the size of the largest file, in bytes.
const MaxSize = 1 << 20

const (
	maxDepth     = 64
	maxEntries   = 10_000 // in one mapping or list
	maxTotal     = 50_000 // entries in the file
	maxMerged    = 16     // mappings after one <<
	maxKeyLength = 1024   // YAML's own limit
	maxExpanded  = 16 << 20
	// nodeSize is what a value counts towards maxExpanded, besides its text.
	nodeSize = 16
)

// checkShape refuses what the parser would take quadratic time over: great
// depth, great width and long keys.
func checkShape(tokens token.Tokens) error {
	type level struct {
		column, entries int
		kind            token.Type
	}
	var open []level
	brackets, total := 0, 0
	for _, current := range tokens {
		line := current.Position.Line
		start := current
		if current.Type == token.MappingValueType && current.Prev != nil {
			if start = current.Prev; len(start.Value) > maxKeyLength {
				return errorAt(line, "a key is longer than %d bytes", maxKeyLength)
			}
		}
		switch current.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
			total++
			open = append(open, level{entries: 1})
		case token.SequenceEndType, token.MappingEndType:
			if brackets > 0 {
				brackets--
				open = open[:len(open)-1]
			}
		case token.CollectEntryType:
			if brackets > 0 {
				open[len(open)-1].entries++
				total++
			}
		case token.SequenceEntryType, token.MappingValueType, token.MappingKeyType:
			if brackets > 0 {
				continue
			}
			here := level{column: start.Position.Column, kind: current.Type}
			// A list may stand in the same column as the key that holds it.
			for len(open) > 0 {
				top := open[len(open)-1]
				if top.column < here.column || top.column == here.column && top.kind != here.kind && here.kind == token.SequenceEntryType {
					break
				}
				open = open[:len(open)-1]
				if top.column == here.column && top.kind == here.kind {
					here.entries = top.entries
				}
			}
			here.entries++
			total++
			open = append(open, here)
		default:
			continue
		}
		if total > maxTotal {
			return errorAt(line, "more than %d entries in the file", maxTotal)
		}
		if len(open) > maxDepth {
			return errorAt(line, "nested more than %d levels deep", maxDepth)
		}
		if len(open) > 0 && open[len(open)-1].entries > maxEntries {
			return errorAt(line, "more than %d entries in one mapping or list", maxEntries)
		}
	}
	return nil
}
