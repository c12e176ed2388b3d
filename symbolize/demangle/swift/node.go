package swift

// A kind is the set of things that a node counts as.
type kind uint64

const (
	// How a node is printed. With none of these, its text is a template.
	aLiteral     kind = 1 << iota // its text as it is
	aList                         // its parts, with its text between them
	aDeclaration                  // a name, with a context and perhaps a type around it
	aParameters                   // tuple elements, or only their labels

	// Names.
	anIdentifier
	aName
	aLocalName
	aFileDiscriminator
	aModule

	// Types.
	aType
	aNominal
	aClass
	aProtocol
	aBuiltin
	aTuple
	anInout
	anExistential
	aCompound // needs parentheses before "?" or ".Type"
	aGenericParam
	aMember // one or more associated types

	// Function types, and their annotations.
	aFunction
	aCallable    // follows a name without a colon
	anAttributed // starts with an attribute
	anAsync
	aSendable
	aThrows
	aDifferentiable
	anIsolation
	aSendingResult

	// Generics.
	aSignature
	aRequirement
	aParamMarker
	aConformance
	aConformanceRef
	aRetroactive
	anOpaqueDecl

	// Entities and symbols.
	aContext
	anEntity
	aScope // has a list of its own among generic arguments, if only an empty one
	aClosure
	aVariable
	anAccessor
	aGlobal
	aSpecialization

	// Punctuation.
	anEmptyList
	aSeparator
	anEllipsis
)

// A node is a piece of a name. Back references make them a graph, so a node
// that can be referred to is never changed.
type node struct {
	kind  kind
	text  string
	parts []*node // nil where an optional one is missing
}

// is reports whether n counts as any of k.
func (n *node) is(k kind) bool { return n != nil && n.kind&k != 0 }

// blank reports whether n is missing, or has nothing to print.
func (n *node) blank() bool {
	return n == nil || len(n.parts) == 0 && (n.text == "" || n.is(aList))
}

// find returns the first part after the leading one that counts as k, or nil.
func (n *node) find(k kind) *node {
	for _, part := range n.parts[1:] {
		if part.is(k) {
			return part
		}
	}
	return nil
}

// What work is counted as, in bytes.
const (
	nodeCost    = 48
	pointerCost = 8
	parserCost  = 1024
)

// An arena makes the nodes of one name, and counts all the work done for it. Its
// arrays are enough for nearly every real name.
type arena struct {
	work               int
	nodesUsed, ptrUsed int
	nodes              [256]node
	pointers           [512]*node
}

func (a *arena) reset() { a.work, a.nodesUsed, a.ptrUsed = 0, 0, 0 }

func (a *arena) spend(bytes int) {
	a.work += bytes
	require(a.work <= maxWork)
}

// node returns a new node, with a copy of parts.
func (a *arena) node(k kind, text string, parts ...*node) *node {
	a.spend(nodeCost + pointerCost*len(parts))
	var n *node
	if a.nodesUsed < len(a.nodes) {
		n = &a.nodes[a.nodesUsed]
		a.nodesUsed++
	} else {
		n = new(node)
	}
	n.kind, n.text = k, text
	if end := a.ptrUsed + len(parts); end <= len(a.pointers) {
		n.parts, a.ptrUsed = a.pointers[a.ptrUsed:end:end], end
	} else {
		n.parts = make([]*node, len(parts))
	}
	copy(n.parts, parts)
	return n
}

func (a *arena) literal(text string) *node { return a.node(aLiteral, text) }

func (a *arena) list(separator string, items ...*node) *node {
	return a.node(aList, separator, items...)
}
