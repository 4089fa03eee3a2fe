package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
)

// stepFields holds what can be read of a step, and whether a host has a say in it.
var stepFields = map[string]bool{
	"status": false, "partial": false, "succeeded": false, "failed": false, "passed": false, "answer": false, "route": false,
	"outputs": true, "counts": true, "score": true, "lanes": true,
}

// names returns the types of what expressions can read.
func (p *Plan) names(inLane bool) types.Map {
	inputs := types.Map{}
	for name, input := range p.Inputs {
		switch input.Type {
		case TypeNumber, TypeJSON, TypeHosts:
			inputs[name] = types.Any
		case TypeBoolean:
			inputs[name] = types.Bool
		default:
			inputs[name] = types.String
		}
	}
	names := types.Map{
		"inputs": inputs, "steps": types.Any, "seed": types.Any,
		"run":      types.Map{"id": types.String, "generation": types.Int},
		"best":     types.Map{"generation": types.Any, "score": types.Any},
		"feedback": types.Map{"origin": types.String, "note": types.String, "checks": types.Any},
	}
	if inLane {
		names["item"], names["index"] = types.Any, types.Int
	}
	return names
}

// compile prepares a step's template. Only one that is filled in for each lane
// can read item and index.
func (c *checker) compile(step *Step, t *Template, inLane bool) error {
	if err := t.split(); err != nil {
		return err
	}
	for _, e := range t.expressions {
		source := withHyphens(e.source)
		tree, err := parser.Parse(source)
		if err == nil {
			err = c.trace(step, e, tree.Node)
		}
		if err == nil {
			// The clock would make a resumed run differ from an undisturbed one.
			e.program, err = expr.Compile(source, expr.Env(c.scopes[inLane && step.Each != nil]), expr.DisableBuiltin("now"))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e, brief(err))
		}
		step.Late = step.Late || e.late
	}
	return nil
}

// references collects each name in an expression, with the keys that follow it.
type references struct {
	paths [][]string
	// ends holds the index of the path that a node ends.
	ends map[ast.Node]int
}

// Visit implements ast.Visitor. It sees a node after its children.
func (r *references) Visit(visited *ast.Node) {
	switch node := (*visited).(type) {
	case *ast.IdentifierNode:
		r.ends[node] = len(r.paths)
		r.paths = append(r.paths, []string{node.Value})
	case *ast.MemberNode:
		index, follows := r.ends[node.Node]
		if key, named := node.Property.(*ast.StringNode); follows && named {
			r.ends[node] = index
			r.paths[index] = append(r.paths[index], key.Value)
		}
	}
}

// trace checks what an expression reads, and notes where its value comes from.
func (c *checker) trace(step *Step, e *expression, root ast.Node) error {
	found := &references{ends: map[ast.Node]int{}}
	ast.Walk(&root, found)
	_, isPath := found.ends[root]
	for _, path := range found.paths {
		switch name := path[0]; name {
		case "$env":
			return errors.New("unknown name $env")
		case "item", "index":
			if step.Each != nil {
				e.late = e.late || step.Each.From.Late()
				e.untrusted = e.untrusted || step.Each.From.Untrusted()
			}
		case "run":
			e.late = true
		case "best", "feedback":
			e.late, e.untrusted = true, true
		case "inputs", "steps", "seed":
			if len(path) < 2 {
				return fmt.Errorf("%s must be followed by a name, as in %[1]s.NAME", name)
			} else if name != "inputs" {
				if err := c.traceStep(step, e, path); err != nil {
					return err
				}
				continue
			}
			input := c.Inputs[path[1]]
			if input == nil {
				return fmt.Errorf("unknown input %q: %s", path[1], listOf("inputs", c.InputNames))
			}
			step.Inputs = append(step.Inputs, path[1])
			if e.secret = input.Type == TypeSecret; e.secret && (!isPath || len(path) > 2) {
				return errSecretUse
			}
		}
	}
	return nil
}

var errSecretUse = errors.New("a secret input can only be the whole value of a variable in secret-env")

func (c *checker) traceStep(step *Step, e *expression, path []string) error {
	read := c.byID[path[1]]
	switch {
	case read == nil:
		return c.unknownStep(path[1])
	case path[0] == "steps" && !step.upstream[read.ID]:
		return fmt.Errorf("step %s does not come before this one: add it to needs", read.ID)
	}
	fromHost := true
	if len(path) > 2 {
		var known bool
		if fromHost, known = stepFields[path[2]]; !known {
			return fmt.Errorf("a step has no %q: %s", path[2], listOf("fields", slices.Sorted(maps.Keys(stepFields))))
		}
	}
	e.late = true
	e.untrusted = e.untrusted || fromHost || path[0] == "seed" || read.Each != nil && read.Each.From.Untrusted()
	if !slices.Contains(step.Reads, read.ID) {
		step.Reads = append(step.Reads, read.ID)
	}
	return nil
}

func (p *Plan) unknownStep(id string) error {
	ids := make([]string, len(p.Steps))
	for i, step := range p.Steps {
		ids[i] = step.ID
	}
	return fmt.Errorf("unknown step %q: %s", id, listOf("steps", ids))
}

// Find returns the step with that id, or an error that lists the steps.
func (p *Plan) Find(id string) (*Step, error) {
	if step := p.byID[id]; step != nil {
		return step, nil
	}
	return nil, p.unknownStep(id)
}

func listOf(what string, names []string) string {
	if len(names) == 0 {
		return "the plan has no " + what
	}
	return "the " + what + " are " + strings.Join(names, ", ")
}
