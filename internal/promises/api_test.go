package promises

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

// record has a line for each thing that the manual shows, or once showed. Lines are added,
// and never changed or removed. Add by hand what the manual relies on without naming it in
// code. Any other export may change or go.
const record = "testdata/api.txt"

// publicPackages loads what other modules can import.
func publicPackages(t *testing.T) (packages []*types.Package) {
	t.Helper()
	files("*.go")
	exports := map[string]string{}
	var paths []string
	for line := range strings.Lines(goTool(t, "list", "-deps", "-export", "-f", `{{.Name}} {{.ImportPath}} {{.Export}}`, "./...")) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		name, path := fields[0], fields[1]
		if exports[path] = fields[2]; name != "main" && strings.HasPrefix(path, module) && !strings.Contains(path, "/internal") {
			paths = append(paths, path)
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := loader.Import(path)
		assert.OK(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// spell writes a type with full import paths, and without parameter names, which may change.
func spell(typ types.Type) string {
	signature, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, func(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module+"/") })
	}
	list := func(tuple *types.Tuple) (parts []string) {
		for v := range tuple.Variables() {
			parts = append(parts, spell(v.Type()))
		}
		return parts
	}
	params := list(signature.Params())
	if last := len(params) - 1; signature.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := fmt.Sprintf("func(%s) (%s)", strings.Join(params, ", "), strings.Join(list(signature.Results()), ", "))
	return strings.TrimSuffix(text, " ()")
}

// features returns the record's lines for a name, less the name itself.
func features(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %s", spell(object.Type()), object.Val())}
	case *types.Var:
		return []string{" var " + spell(object.Type())}
	case *types.TypeName:
		if object.IsAlias() {
			return []string{" = " + spell(types.Unalias(object.Type()))}
		}
		return append(shape(object.Type()), methods(object.Type())...)
	}
	return []string{" " + spell(object.Type())}
}

func shape(typ types.Type) (lines []string) {
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		if lines = []string{" type struct"}; types.Comparable(typ) {
			lines = append(lines, " is comparable")
		}
		for field := range under.Fields() {
			if field.Exported() {
				lines = append(lines, "."+field.Name()+" field "+spell(field.Type()))
			}
		}
	case *types.Interface:
		// One line names every method, since adding one breaks the user's implementations.
		var names []string
		for method := range under.Methods() {
			if !method.Exported() {
				return []string{" type interface, sealed"}
			}
			names = append(names, method.Name())
		}
		lines = []string{" type interface of " + strings.Join(names, ", ")}
	default:
		lines = []string{" type " + spell(under)}
	}
	return lines
}

func methods(typ types.Type) (lines []string) {
	for receiver, set := range map[string]types.Type{"value": typ, "pointer": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(set).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf(".%s %s method %s", method.Obj().Name(), receiver, spell(method.Type())))
			}
		}
	}
	return lines
}

func exported(pkg *types.Package) (objects []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, pkg.Scope().Lookup(name))
		}
	}
	return objects
}

// api returns the lines of each exported name, such as "core/gate.Rule".
func api(t *testing.T) map[string][]string {
	byName := map[string][]string{}
	for _, pkg := range publicPackages(t) {
		limit := pkg.Scope().Lookup("Limit")
		for _, object := range exported(pkg) {
			lines := features(object)
			if _, isType := object.(*types.TypeName); isType && limit != nil && types.AssignableTo(object.Type(), limit.Type()) {
				lines = append(lines, " is a Limit")
			}
			byName[strings.TrimPrefix(pkg.Path(), module+"/")+"."+object.Name()] = lines
		}
	}
	return byName
}

var (
	markdownCode  = regexp.MustCompile("(?s)```.*?```|`[^`]+`")
	exportedWord  = regexp.MustCompile(`\b[A-Z]\w*`)
	qualifiedName = regexp.MustCompile(`[\w/]+\.[A-Z]\w*`)
	memberLine    = regexp.MustCompile(`^\.(\w+)`)
)

// manualWords returns the capitalised words in the manual's Go snippets and inline code.
func manualWords(t *testing.T) map[string]bool {
	words := map[string]bool{}
	for _, page := range append(files("docs/*.md"), root+"/README.md") {
		for _, code := range markdownCode.FindAllString(read(t, page), -1) {
			if strings.HasPrefix(code, "```go") || !strings.HasPrefix(code, "```") {
				for _, word := range exportedWord.FindAllString(code, -1) {
					words[word] = true
				}
			}
		}
	}
	return words
}

// shown returns the lines of the names that the manual has, and of the types that those lead
// to. Of a type's fields and methods it keeps those that the manual has too.
func shown(api map[string][]string, words map[string]bool) (lines []string) {
	seen := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, line := range api[name] {
			if member := memberLine.FindStringSubmatch(line); member != nil && !words[member[1]] {
				continue
			}
			lines = append(lines, name+line)
			for _, used := range qualifiedName.FindAllString(line, -1) {
				add(used)
			}
		}
	}
	for name := range api {
		if _, word, _ := strings.Cut(name, "."); words[word] {
			add(name)
		}
	}
	return lines
}

func TestWhatTheManualShowsMatchesItsRecord(t *testing.T) {
	current, recorded := api(t), strings.Split(strings.TrimSpace(read(t, record)), "\n")
	for _, line := range recorded {
		name := qualifiedName.FindString(line)
		if !slices.Contains(current[name], strings.TrimPrefix(line, name)) {
			t.Errorf("released programs would break, as this is gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(shown(current, manualWords(t)), func(line string) bool { return slices.Contains(recorded, line) })
	if *update && !t.Failed() {
		recorded = append(recorded, added...)
		slices.Sort(recorded)
		assert.OK(t, os.WriteFile(record, []byte(strings.Join(recorded, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range added {
		t.Errorf("the manual shows this, so it must last; run go test ./internal/promises -update: %s", line)
	}
}

// An unexported field keeps unkeyed literals from compiling, so a struct can grow.
func TestEveryStructCanGrow(t *testing.T) {
	for _, pkg := range publicPackages(t) {
		for _, object := range exported(pkg) {
			fields, isStruct := object.Type().Underlying().(*types.Struct)
			if isStruct && !slices.ContainsFunc(slices.Collect(fields.Fields()), func(v *types.Var) bool { return !v.Exported() }) {
				t.Errorf("%s.%s has no unexported field", pkg.Name(), object.Name())
			}
		}
	}
}
