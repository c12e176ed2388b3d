package dotnet

import "math/bits"

// The tables of ECMA-335 II.22, and two of the Portable PDB.
const (
	module = iota
	typeRef
	typeDef
	fieldPtr
	field
	methodPtr
	methodDef
	paramPtr
	param
	interfaceImpl
	memberRef
	constant
	customAttribute
	fieldMarshal
	declSecurity
	classLayout
	fieldLayout
	standAloneSig
	eventMap
	eventPtr
	event
	propertyMap
	propertyPtr
	property
	methodSemantics
	methodImpl
	moduleRef
	typeSpec
	implMap
	fieldRVA
	encLog
	encMap
	assembly
	assemblyProcessor
	assemblyOS
	assemblyRef
	assemblyRefProcessor
	assemblyRefOS
	file
	exportedType
	manifestResource
	nestedClass
	genericParam
	methodSpec
	genericParamConstraint

	document               = 0x30
	methodDebugInformation = 0x31

	unused = 63 // a tag of a coded index that stands for no table
)

// The columns that are read.
const (
	typeName, typeNamespace, typeMethods = 1, 2, 5
	methodName                           = 3
	nestedType, enclosingType            = 0, 1
	documentName                         = 0
	methodDocument, methodPoints         = 0, 1
)

// A column is a number of a fixed size, or an index into a heap or into one of
// some tables. An index has 2 bytes if they are enough, and else 4.
type column struct {
	size   int
	heap   uint8 // the bit of the header that says that the heap is large
	tables []int
}

func (c column) width(m *metadata, heapSizes uint8) int {
	if c.size != 0 {
		return c.size
	}
	if heapSizes&c.heap != 0 {
		return 4
	}
	for _, id := range c.tables {
		tagBits := bits.Len(uint(len(c.tables) - 1))
		if m.tables[id].rows >= 1<<(16-tagBits) {
			return 4
		}
	}
	return 2
}

func rowOf(tables ...int) column { return column{tables: tables} }

// The schema goes as far as the last table that is read, since its place
// follows from the sizes of all before it.
var schema = func() [64][]column {
	var (
		u16, u32           = column{size: 2}, column{size: 4}
		text, guid, blob   = column{heap: 1}, column{heap: 2}, column{heap: 4}
		typeDefOrRef       = rowOf(typeDef, typeRef, typeSpec)
		methodDefOrRef     = rowOf(methodDef, memberRef)
		implementation     = rowOf(file, assemblyRef, exportedType)
		hasCustomAttribute = rowOf(
			methodDef, field, typeRef, typeDef, param, interfaceImpl, memberRef, module, declSecurity, property, event, standAloneSig,
			moduleRef, typeSpec, assembly, assemblyRef, file, exportedType, manifestResource, genericParam, genericParamConstraint, methodSpec)
	)
	return [64][]column{
		module:               {u16, text, guid, guid, guid},
		typeRef:              {rowOf(module, moduleRef, assemblyRef, typeRef), text, text},
		typeDef:              {u32, text, text, typeDefOrRef, rowOf(field), rowOf(methodDef)},
		fieldPtr:             {rowOf(field)},
		field:                {u16, text, blob},
		methodPtr:            {rowOf(methodDef)},
		methodDef:            {u32, u16, u16, text, blob, rowOf(param)},
		paramPtr:             {rowOf(param)},
		param:                {u16, u16, text},
		interfaceImpl:        {rowOf(typeDef), typeDefOrRef},
		memberRef:            {rowOf(typeDef, typeRef, moduleRef, methodDef, typeSpec), text, blob},
		constant:             {u16, rowOf(field, param, property), blob},
		customAttribute:      {hasCustomAttribute, rowOf(unused, unused, methodDef, memberRef, unused), blob},
		fieldMarshal:         {rowOf(field, param), blob},
		declSecurity:         {u16, rowOf(typeDef, methodDef, assembly), blob},
		classLayout:          {u16, u32, rowOf(typeDef)},
		fieldLayout:          {u32, rowOf(field)},
		standAloneSig:        {blob},
		eventMap:             {rowOf(typeDef), rowOf(event)},
		eventPtr:             {rowOf(event)},
		event:                {u16, text, typeDefOrRef},
		propertyMap:          {rowOf(typeDef), rowOf(property)},
		propertyPtr:          {rowOf(property)},
		property:             {u16, text, blob},
		methodSemantics:      {u16, rowOf(methodDef), rowOf(event, property)},
		methodImpl:           {rowOf(typeDef), methodDefOrRef, methodDefOrRef},
		moduleRef:            {text},
		typeSpec:             {blob},
		implMap:              {u16, rowOf(field, methodDef), text, rowOf(moduleRef)},
		fieldRVA:             {u32, rowOf(field)},
		encLog:               {u32, u32},
		encMap:               {u32},
		assembly:             {u32, u16, u16, u16, u16, u32, blob, text, text},
		assemblyProcessor:    {u32},
		assemblyOS:           {u32, u32, u32},
		assemblyRef:          {u16, u16, u16, u16, u32, blob, text, text, blob},
		assemblyRefProcessor: {u32, rowOf(assemblyRef)},
		assemblyRefOS:        {u32, u32, u32, rowOf(assemblyRef)},
		file:                 {u32, text, blob},
		exportedType:         {u32, u32, text, text, implementation},
		manifestResource:     {u32, u32, text, implementation},
		nestedClass:          {rowOf(typeDef), rowOf(typeDef)},

		document:               {blob, guid, blob, guid},
		methodDebugInformation: {rowOf(document), blob},
	}
}()
