package yamlfile

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

func (s shape) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[s]
}

// A node is a value with its aliases and merges resolved.
type node struct {
	shape   shape
	line    int
	text    string // a scalar as written
	value   any    // a scalar as YAML types it
	entries []entry
	// size and depth count an alias as all that it stands for.
	size, depth int
}

// An entry is a key of a mapping, or an item of a list.
type entry struct {
	key   string
	line  int
	value *node
}

func (n *node) child(part any) (*node, int) {
	for i, e := range n.entries {
		if n.shape == list && part == i || n.shape == mapping && part == e.key {
			return e.value, e.line
		}
	}
	return nil, 0
}

func (n *node) add(e entry) error {
	n.entries = append(n.entries, e)
	n.size += nodeSize + len(e.key) + len(e.value.text) + e.value.size
	n.depth = max(n.depth, e.value.depth+1)
	switch {
	case n.size > maxExpanded:
		return errorAt(e.line, "aliases expand to more than %d MiB", maxExpanded>>20)
	case n.depth > maxDepth:
		return errorAt(e.line, "nested more than %d levels deep", maxDepth)
	}
	return nil
}

func lineOf(source ast.Node) int { return source.GetToken().Position.Line }

// anchors holds the anchors that are complete, so none can contain itself.
type anchors map[string]*node

func (a anchors) build(source ast.Node) (*node, error) {
	line := lineOf(source)
	switch source := source.(type) {
	case *ast.AnchorNode:
		built, err := a.build(source.Value)
		a[source.Name.GetToken().Value] = built
		return built, err
	case *ast.AliasNode:
		if built := a[source.Value.GetToken().Value]; built != nil {
			return built, nil
		}
		return nil, errorAt(line, "this alias has no anchor before it: quote a value that begins with *")
	case *ast.TagNode, *ast.MappingKeyNode:
		return nil, errorAt(line, "tags and explicit keys are not supported: quote a value that begins with ! or ?")
	case *ast.SequenceNode:
		return a.buildList(source)
	case *ast.MappingNode:
		return a.buildMapping(line, source.Values...)
	case *ast.MappingValueNode:
		return a.buildMapping(line, source)
	case *ast.LiteralNode:
		return &node{shape: scalar, line: line, text: source.Value.Value, value: source.Value.Value}, nil
	case *ast.NullNode:
		if source.Token.Type == token.ImplicitNullType {
			return &node{line: line}, nil
		}
		return &node{line: line, text: source.Token.Value}, nil
	case ast.ScalarNode:
		return &node{shape: scalar, line: line, text: source.GetToken().Value, value: source.GetValue()}, nil
	}
	return nil, errorAt(line, "a value was expected")
}

func (a anchors) buildList(source *ast.SequenceNode) (*node, error) {
	built := &node{shape: list, line: lineOf(source)}
	for _, item := range source.Values {
		// Within braces, the parser takes any colon in a list for a key's.
		if pair, ok := item.(*ast.MappingNode); ok && source.IsFlowStyle && pair.Start.Type != token.MappingStartType {
			return nil, errorAt(lineOf(item), "put quotes around an item that holds a colon")
		}
		value, err := a.build(item)
		if err != nil {
			return nil, err
		}
		if err := built.add(entry{line: lineOf(item), value: value}); err != nil {
			return nil, err
		}
	}
	return built, nil
}

func (a anchors) buildMapping(line int, pairs ...*ast.MappingValueNode) (*node, error) {
	built := &node{shape: mapping, line: line}
	var merged []entry
	lines := map[string]int{}
	for _, pair := range pairs {
		key, err := a.build(pair.Key)
		if err != nil {
			return nil, err
		}
		if key.text == "" {
			return nil, errorAt(key.line, "a key must be a name")
		}
		if first, seen := lines[key.text]; seen {
			return nil, errorAt(key.line, "duplicate key %q (first on line %d)", key.text, first)
		}
		lines[key.text] = key.line
		value, err := a.build(pair.Value)
		if err != nil {
			return nil, err
		}
		switch {
		case !pair.Key.IsMergeKey():
			if err := built.add(entry{key: key.text, line: key.line, value: value}); err != nil {
				return nil, err
			}
		case value.shape == list:
			merged = value.entries
		default:
			merged = []entry{{line: key.line, value: value}}
		}
	}
	return built, built.merge(merged, lines)
}

// merge adds the keys of each source that the mapping does not have yet.
func (n *node) merge(sources []entry, present map[string]int) error {
	for i, source := range sources {
		if source.value.shape != mapping || i == maxMerged {
			return errorAt(source.line, "<< takes a mapping, or a list of up to %d", maxMerged)
		}
		for _, e := range source.value.entries {
			if _, seen := present[e.key]; seen {
				continue
			}
			present[e.key] = e.line
			if err := n.add(e); err != nil {
				return err
			}
		}
	}
	return nil
}
