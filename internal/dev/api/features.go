// Package api holds the project to its promise that programs keep working. It
// lists what is exported, one feature a line, and compares that with a record.
//
// The lines are so made that each incompatible change takes one away.
package api

import (
	"fmt"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Features lists what pkg exports. Paths lose the prefix module.
func Features(module string, pkg *types.Package) []string {
	l := lister{module: module, pkg: pkg, found: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			l.add("const %s %s", name, l.spell(object.Type()))
			l.add("const %s = %s", name, object.Val().ExactString())
		case *types.Var:
			l.add("var %s %s", name, l.spell(object.Type()))
		case *types.Func:
			l.add("func %s%s%s", name, l.typeParams(object.Signature().TypeParams()), l.signature(object.Signature()))
		case *types.TypeName:
			l.addType(name, object.Type())
		}
	}
	return slices.Sorted(maps.Keys(l.found))
}

type lister struct {
	module string
	pkg    *types.Package
	found  map[string]bool
}

func (l *lister) add(format string, args ...any) {
	l.found["pkg "+strings.TrimPrefix(l.pkg.Path(), l.module)+", "+fmt.Sprintf(format, args...)] = true
}

func (l *lister) addType(name string, t types.Type) {
	named, ok := t.(*types.Named)
	if !ok {
		l.add("type %s = %s", name, l.spell(t))
		return
	}
	head := "type " + name + l.typeParams(named.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Interface:
		l.addInterface(head, under)
		return
	case *types.Struct:
		l.add("%s struct", head)
		l.addFields(head, under, map[*types.Struct]bool{})
		// One that users only hold by pointer must stay free to gain a slice.
		if types.Comparable(t) && !isHandle(named, under) {
			l.add("%s struct, comparable", head)
		}
	default:
		l.add("%s %s", head, l.spell(under))
	}
	for prefix, receiver := range map[string]types.Type{"": t, "*": types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				l.add("method (%s%s) %s%s", prefix, name, method.Obj().Name(), l.signature(method.Type().(*types.Signature)))
			}
		}
	}
}

// isHandle reports whether a struct has no exported field, and methods that all
// take a pointer.
func isHandle(t *types.Named, fields *types.Struct) bool {
	exports := func(t types.Type) bool {
		return slices.ContainsFunc(slices.Collect(types.NewMethodSet(t).Methods()), func(m *types.Selection) bool { return m.Obj().Exported() })
	}
	return !slices.ContainsFunc(slices.Collect(fields.Fields()), (*types.Var).Exported) && !exports(t) && exports(types.NewPointer(t))
}

// addFields also lists those that come through an unexported embedded struct.
func (l *lister) addFields(head string, s *types.Struct, seen map[*types.Struct]bool) {
	seen[s] = true
	for i := range s.NumFields() {
		field := s.Field(i)
		switch {
		case field.Exported() && field.Embedded():
			l.add("%s struct, embedded %s", head, l.spell(field.Type()))
		case field.Exported():
			l.add("%s struct, %s %s", head, field.Name(), l.spell(field.Type()))
		case field.Embedded():
			t := field.Type()
			if pointer, ok := t.(*types.Pointer); ok {
				t = pointer.Elem()
			}
			if inner, ok := t.Underlying().(*types.Struct); ok && !seen[inner] {
				l.addFields(head, inner, seen)
			}
		}
		if field.Exported() && s.Tag(i) != "" { // users' stored JSON depends on it
			l.add("%s struct, %s `%s`", head, field.Name(), s.Tag(i))
		}
	}
}

// addInterface names all methods on one line, which a new one thus takes away,
// unless an unexported method keeps users from implementing the interface.
func (l *lister) addInterface(head string, t *types.Interface) {
	if !t.IsMethodSet() {
		l.add("%s %s", head, l.spell(t))
		return
	}
	var names []string
	for method := range t.Methods() {
		if method.Exported() {
			names = append(names, method.Name())
			l.add("%s interface, %s%s", head, method.Name(), l.signature(method.Signature()))
		}
	}
	if len(names) < t.NumMethods() {
		l.add("%s interface, unexported methods", head)
	} else {
		l.add("%s interface { %s }", head, strings.Join(names, ", "))
	}
}

// spell is like [types.TypeString], but leaves out what may change freely: the
// names of parameters, of type parameters and of unexported types.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name() // uint8 for byte
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.spell(t.Key()), l.spell(t.Elem()))
	case *types.Signature:
		return "func" + l.signature(t)
	case *types.TypeParam:
		return "$" + strconv.Itoa(t.Index())
	case *types.Named:
		return l.name(t)
	default:
		return strings.ReplaceAll(types.TypeString(t, l.qualifier), "interface{}", "any")
	}
}

func (l *lister) name(t *types.Named) string {
	name := t.Obj().Name()
	if pkg := t.Obj().Pkg(); pkg != nil && !t.Obj().Exported() {
		return "unexported"
	} else if pkg != nil && pkg != l.pkg {
		name = l.qualifier(pkg) + "." + name
	}
	var args []string
	for arg := range t.TypeArgs().Types() {
		args = append(args, l.spell(arg))
	}
	return name + bracketed(args)
}

func (l *lister) qualifier(pkg *types.Package) string {
	if pkg == l.pkg {
		return ""
	}
	return strings.TrimPrefix(pkg.Path(), l.module)
}

func (l *lister) typeParams(params *types.TypeParamList) string {
	var words []string
	for param := range params.TypeParams() {
		words = append(words, l.spell(param)+" "+l.spell(param.Constraint()))
	}
	return bracketed(words)
}

func bracketed(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "[" + strings.Join(words, ", ") + "]"
}

func (l *lister) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (words []string) {
		for v := range tuple.Variables() {
			words = append(words, l.spell(v.Type()))
		}
		return words
	}
	params, results := spellAll(s.Params()), spellAll(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}
