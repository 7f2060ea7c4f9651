package policyfile

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// node is a YAML value with its aliases expanded. A scalar stays the text that was typed,
// so that the field decides what it means, and quotes make no difference.
type node struct {
	kind     kind
	text     string
	children []*node
	name     string // the node's key, if its parent is a mapping
	path     string
	line     int
}

type kind uint8

const (
	blank kind = iota
	scalar
	list
	mapping
)

// expander turns YAML's syntax tree into nodes, within a budget of bytes.
type expander struct {
	*reader
	anchors map[string]*node
	budget  int
}

// tree returns the file's top node, or nil after reporting why there is none.
func (r *reader) tree(text []byte) *node {
	body := r.document(text)
	if body == nil {
		return nil
	}
	e := expander{reader: r, anchors: map[string]*node{}, budget: maxSize}
	root := e.expand(body)
	if len(r.problems) > 0 {
		return nil
	}
	root.setPath("")
	return root
}

func (e *expander) expand(source ast.Node) *node {
	if source == nil {
		return &node{line: 1}
	}
	n := &node{line: lineOf(source)}
	switch source := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = e.expand(source.Value)
		e.anchors[e.expand(source.Name).text] = n
		return n
	case *ast.AliasNode:
		name := e.expand(source.Value).text
		if anchored := e.anchors[name]; anchored != nil {
			return e.copy(anchored, n)
		}
		e.report(n, fmt.Sprintf("the alias *%.40s has no anchor above it; add one, or put quotes around a value that starts with *", name))
	case *ast.TagNode:
		if !strings.HasPrefix(source.Start.Value, "!!") {
			e.report(n, fmt.Sprintf("YAML takes %.40q for a tag, and a policy has none; remove it", source.Start.Value))
		}
		return e.expand(source.Value)
	case *ast.MappingKeyNode:
		return e.expand(source.Value)
	case *ast.LiteralNode:
		n.kind, n.text = scalar, source.Value.Value
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range source.Values {
			n.children = append(n.children, e.expand(item))
		}
	case *ast.MappingNode:
		n.kind, n.children = mapping, e.entries(source.Values...)
	case *ast.MappingValueNode:
		n.kind, n.children = mapping, e.entries(source)
	default:
		n.kind, n.text = scalar, source.GetToken().Value
	}
	n.text = strings.TrimSpace(n.text)
	e.budget -= len(n.text) + 1
	return n
}

// entries returns a mapping's values. Those that "<<" merges in give way to the others.
func (e *expander) entries(pairs ...*ast.MappingValueNode) (entries []*node) {
	var merged []*node
	taken := map[string]bool{}
	for _, pair := range pairs {
		key, value := e.expand(pair.Key), e.expand(pair.Value)
		if pair.Key.IsMergeKey() {
			merged = append(merged, value.items()...)
			continue
		}
		value.name, value.line, taken[fold(key.text)] = key.text, key.line, true
		entries = append(entries, value)
	}
	for _, source := range merged {
		if source.kind != mapping {
			e.report(source, `"<<" merges only fields; give it the alias of a rule or a limit`)
			continue
		}
		for _, entry := range source.children {
			if !taken[fold(entry.name)] {
				entries = append(entries, entry)
			}
		}
		for _, entry := range source.children {
			taken[fold(entry.name)] = true
		}
	}
	return entries
}

// copy expands an alias. Once the budget is spent it returns empty mappings, so that
// aliases of aliases cannot multiply.
func (e *expander) copy(anchored, alias *node) *node {
	if e.budget -= len(anchored.name) + len(anchored.text) + 1; e.budget < 0 {
		if len(e.problems) == 0 {
			e.report(alias, "the aliases expand to more than 1 MiB; use fewer")
		}
		return &node{kind: mapping, line: alias.line}
	}
	n := *anchored
	n.children = nil
	for _, child := range anchored.children {
		if n.children = append(n.children, e.copy(child, alias)); e.budget < 0 {
			break
		}
	}
	return &n
}

func (n *node) setPath(path string) {
	n.path = path
	for i, child := range n.children {
		if n.kind == list {
			child.setPath(fmt.Sprintf("%.200s[%d]", path, i))
		} else {
			child.setPath(strings.TrimPrefix(fmt.Sprintf("%.200s.%.70s", path, child.name), "."))
		}
	}
}

// items returns a list's items. One value alone stands for a list of one.
func (n *node) items() []*node {
	if n.kind == list || n.kind == blank {
		return n.children
	}
	return []*node{n}
}
