package promises

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

// record has a line for each thing that a program can rely on. Lines are added,
// and never changed or removed.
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

func TestTheAPIMatchesItsRecord(t *testing.T) {
	var current []string
	for _, pkg := range publicPackages(t) {
		limit := pkg.Scope().Lookup("Limit")
		for _, object := range exported(pkg) {
			lines := features(object)
			if _, isType := object.(*types.TypeName); isType && limit != nil && types.AssignableTo(object.Type(), limit.Type()) {
				lines = append(lines, " is a Limit")
			}
			for _, line := range lines {
				current = append(current, strings.TrimPrefix(pkg.Path(), module+"/")+"."+object.Name()+line+"\n")
			}
		}
	}
	recorded := slices.Collect(strings.Lines(read(t, record)))
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("released programs would break, as this is gone or changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		slices.Sort(current)
		assert.OK(t, os.WriteFile(record, []byte(strings.Join(current, "")), 0o644))
		return
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("this is new; if it is meant to last, run go test ./internal/promises -update: %s", line)
		}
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
