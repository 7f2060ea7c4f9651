package policyfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	wholeFile = &node{line: 1}
	tabIndent = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
	// idleSpace ends a line, or comes before a whole-line comment. YAML allows tabs there,
	// but the parser does not.
	idleSpace = regexp.MustCompile(`(?m)[ \t]+$|^[ \t]+(#)`)
)

// document returns the file's one YAML document, or nil after reporting why there is none.
func (r *reader) document(raw []byte) ast.Node {
	if len(raw) > maxSize {
		r.report(wholeFile, "the file is larger than 1 MiB; check that it is the policy, or shorten it")
		return nil
	}
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw) // Bad bytes are replaced, not refused.
	// Text that is pasted from a web page brings no-break spaces.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(decoded))
	text = idleSpace.ReplaceAllString(text, "$1")
	if r.reportTabs(text); len(r.problems) > 0 {
		return nil
	}
	tokens := lexer.Tokenize(text)
	r.reportCrowding(tokens)
	if r.reportExcess(tokens); len(r.problems) > 0 {
		return nil
	}
	if tokens = r.firstDocument(tokens); len(r.problems) > 0 {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey()) // The reader reports each repeat itself.
	if err != nil {
		r.reportSyntax(err)
		return nil
	}
	if len(file.Docs) == 0 || file.Docs[0].Body == nil {
		r.report(wholeFile, `the file is empty; it needs "rules:" and at least one rule`)
		return nil
	}
	return file.Docs[0].Body
}

// firstDocument returns the tokens without markers, directives and comments, and reports a
// second document. The YAML parser would silently drop whatever follows an empty one.
func (r *reader) firstDocument(tokens token.Tokens) (body token.Tokens) {
	var marker *token.Token
	directiveLine := -1
	for _, t := range tokens {
		switch {
		case t.Type == token.CommentType, t.Position.Line == directiveLine:
		case t.Type == token.DirectiveType && len(body) == 0:
			directiveLine = t.Position.Line
		case t.Type == token.DocumentHeaderType, t.Type == token.DocumentEndType:
			marker = t
		case marker != nil && len(body) > 0:
			r.report(&node{line: max(t.Position.Line, 1)}, fmt.Sprintf("a second document starts here; remove the %q before it", marker.Value))
			return nil
		default:
			body, marker = append(body, t), nil
		}
	}
	return body
}

func (r *reader) reportTabs(text string) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return // The file is JSON, where indentation has no meaning.
	}
	for i, line := range strings.Split(text, "\n") {
		if tabIndent.MatchString(line) {
			r.report(&node{line: i + 1}, "the line is indented with a tab, which YAML forbids; use spaces")
		}
	}
}

// reportExcess refuses deep nesting and long field names. The YAML parser stores its whole
// path in each value, so a small file with either could take gigabytes.
func (r *reader) reportExcess(tokens token.Tokens) {
	const maxDepth, maxName = 16, 256
	var brackets, dashes int
	for i, t := range tokens {
		if i > 0 && t.Position.Line != tokens[i-1].Position.Line {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.MappingValueType:
			if i > 0 && len(tokens[i-1].Value) > maxName {
				r.report(&node{line: t.Position.Line}, "a field's name is longer than 256 bytes; shorten it")
				return
			}
		}
		if brackets+dashes > maxDepth {
			r.report(&node{line: t.Position.Line}, "values are nested deeper than any policy needs; check that each bracket is closed")
			return
		}
	}
}

// reportCrowding refuses very many fields side by side, for which the YAML parser's time
// grows with the square of their number.
func (r *reader) reportCrowding(tokens token.Tokens) {
	const maxFields = 2000
	type level struct{ column, fields int }
	var open []level
	for i, t := range tokens {
		isField := i+1 < len(tokens) && tokens[i+1].Type == token.MappingValueType
		if !isField && t.Type != token.SequenceEntryType {
			continue
		}
		for len(open) > 0 && open[len(open)-1].column > t.Position.Column {
			open = open[:len(open)-1]
		}
		if !isField {
			continue
		}
		if len(open) == 0 || open[len(open)-1].column < t.Position.Column {
			open = append(open, level{column: t.Position.Column})
		}
		if open[len(open)-1].fields++; open[len(open)-1].fields > maxFields {
			r.report(&node{line: t.Position.Line}, "there are more than 2,000 fields at one level; use fewer, such as a route with a parameter in place of many")
			return
		}
	}
}

func (r *reader) reportSyntax(err error) {
	at, message := wholeFile, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		at, message = &node{line: max(syntax.GetToken().Position.Line, 1)}, syntax.GetMessage()
	}
	r.report(at, "this is not valid YAML ("+message+`); check the indentation and the brackets, and put quotes around a value such as "/users/{id}"`)
}

func lineOf(n ast.Node) int {
	if t := n.GetToken(); t != nil {
		return max(t.Position.Line, 1)
	}
	return 1
}
