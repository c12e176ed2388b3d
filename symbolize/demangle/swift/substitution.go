package swift

import "strings"

// substitutions stand for what the name has spelt out before, or for a type of the
// standard library.
var substitutions = topic{
	groups: []group{
		{finish: (*parser).backReferences, rules: []rule{{"'A'"}}},
		{finish: (*parser).standardType, rules: []rule{{"'S'"}}},
	},
}

// remember lets later substitutions refer to n.
func (p *parser) remember(n *node) *node {
	p.seen = append(p.seen, n)
	return n
}

// backReferences reads "(COUNT? [a-z])* COUNT? [A-Z]", where the letters are the
// first 26 nodes that were remembered. For a later one, an index ends the run.
func (p *parser) backReferences(*node) *node {
	at := func(i int) *node {
		require(i < len(p.seen))
		return p.seen[i]
	}
	for {
		if p.accept("_") {
			return at(26)
		}
		count := p.count()
		switch c := p.take(1)[0]; {
		case c == '_':
			return at(27 + count)
		case isUpper(c):
			return p.repeat(at(int(c-'A')), count)
		default:
			require(isLower(c))
			p.push(p.repeat(at(int(c-'a')), count))
		}
	}
}

// standardType reads "COUNT? 'c'? LETTER".
func (p *parser) standardType(*node) *node {
	count, table := p.count(), coreTypes
	if p.accept("c") {
		table = concurrencyTypes
	}
	return p.repeat(need(table[p.take(1)[0]]), count)
}

func (p *parser) count() int {
	if isDigit(p.peek()) {
		return p.number()
	}
	return 1
}

// repeat pushes all but one of count copies of n, and returns the last.
func (p *parser) repeat(n *node, count int) *node {
	const most = 2048 // the compiler starts a new run here
	require(0 < count && count <= most)
	for range count - 1 {
		p.push(n)
	}
	return n
}

var coreTypes = standardTypes(`
	A:AutoreleasingUnsafeMutablePointer a:Array b:Bool D:Dictionary d:Double f:Float h:Set
	I:DefaultIndices i:Int J:Character N:ClosedRange n:Range O:ObjectIdentifier P:UnsafePointer
	p:UnsafeMutablePointer q:Optional R:UnsafeBufferPointer r:UnsafeMutableBufferPointer S:String
	s:Substring u:UInt V:UnsafeRawPointer v:UnsafeMutableRawPointer W:UnsafeRawBufferPointer
	w:UnsafeMutableRawBufferPointer`, `
	B:BinaryFloatingPoint E:Encodable e:Decodable F:FloatingPoint G:RandomNumberGenerator H:Hashable
	j:Numeric K:BidirectionalCollection k:RandomAccessCollection L:Comparable l:Collection
	M:MutableCollection m:RangeReplaceableCollection Q:Equatable T:Sequence t:IteratorProtocol
	U:UnsignedInteger X:RangeExpression x:Strideable Y:RawRepresentable y:StringProtocol
	Z:SignedInteger z:BinaryInteger`)

var concurrencyTypes = standardTypes(`
	C:CheckedContinuation c:UnsafeContinuation E:CancellationError e:UnownedSerialExecutor G:TaskGroup
	g:ThrowingTaskGroup J:UnownedJob M:MainActor P:TaskPriority S:AsyncStream s:AsyncThrowingStream
	T:Task t:UnsafeCurrentTask`, `
	A:Actor F:Executor f:SerialExecutor h:TaskExecutor I:AsyncIteratorProtocol i:AsyncSequence`)

// standardTypes makes a table by letter from lists of "letter:Name".
func standardTypes(concrete, protocols string) *[256]*node {
	table := new([256]*node)
	swift := &node{kind: aModule | aLiteral, text: "Swift"}
	for k, entries := range map[kind]string{nominal: concrete, nominal | aProtocol: protocols} {
		for entry := range strings.FieldsSeq(entries) {
			name := &node{kind: aLiteral, text: entry[2:]}
			table[entry[0]] = &node{kind: k, text: "$1", parts: []*node{swift, name}}
		}
	}
	return table
}
