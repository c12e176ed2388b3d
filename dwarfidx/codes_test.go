package dwarfidx_test

// The codes of the DWARF 5 standard, chapter 7, and of GNU's extensions.
const (
	unitCompile, unitPartial, unitSkeleton, unitSplit = 1, 3, 4, 5

	tagBlock, tagUnit, tagStruct, tagInlined, tagFunction = 0x0b, 0x11, 0x13, 0x1d, 0x2e
	tagVariable, tagNamespace, tagPartial, tagSkeleton    = 0x34, 0x39, 0x3c, 0x4a

	atSibling, atLocation, atName, atStmtList, atLowPC, atHighPC = 0x01, 0x02, 0x03, 0x10, 0x11, 0x12
	atLanguage, atCompDir, atConstValue, atInline, atOrigin      = 0x13, 0x1b, 0x1c, 0x20, 0x31
	atDeclFile, atDeclLine, atSpecification, atRanges            = 0x3a, 0x3b, 0x47, 0x55
	atCallColumn, atCallFile, atCallLine, atLinkageName          = 0x57, 0x58, 0x59, 0x6e
	atStrOffsetsBase, atAddrBase, atRnglistsBase, atDwoName      = 0x72, 0x73, 0x74, 0x76
	atMIPSLinkageName, atGNUDwoName, atGNUDwoID                  = 0x2007, 0x2130, 0x2131
	atGNURangesBase, atGNUAddrBase                               = 0x2132, 0x2133

	formAddr, formBlock2, formBlock4, formData2, formData4, formData8 = 0x01, 0x03, 0x04, 0x05, 0x06, 0x07
	formString, formBlock, formBlock1, formData1, formFlag, formSdata = 0x08, 0x09, 0x0a, 0x0b, 0x0c, 0x0d
	formStrp, formUdata, formRefAddr, formRef1, formRef2, formRef4    = 0x0e, 0x0f, 0x10, 0x11, 0x12, 0x13
	formRef8, formRefUdata, formIndirect, formSecOffset, formExprloc  = 0x14, 0x15, 0x16, 0x17, 0x18
	formFlagPresent, formStrx, formAddrx, formRefSup4, formStrpSup    = 0x19, 0x1a, 0x1b, 0x1c, 0x1d
	formData16, formLineStrp, formRefSig8, formImplicitConst          = 0x1e, 0x1f, 0x20, 0x21
	formLoclistx, formRnglistx, formRefSup8                           = 0x22, 0x23, 0x24
	formStrx1, formStrx2, formStrx3, formStrx4                        = 0x25, 0x26, 0x27, 0x28
	formAddrx1, formAddrx2, formAddrx3, formAddrx4                    = 0x29, 0x2a, 0x2b, 0x2c
	formGNUAddrIndex, formGNUStrIndex, formGNURefAlt, formGNUStrpAlt  = 0x1f01, 0x1f02, 0x1f20, 0x1f21

	rangeEnd, rangeBaseIndex, rangeIndexIndex, rangeIndexLength = 0, 1, 2, 3
	rangeOffsets, rangeBase, rangeStartEnd, rangeStartLength    = 4, 5, 6, 7

	opCopy, opAdvancePC, opAdvanceLine, opSetFile, opSetColumn = 1, 2, 3, 4, 5
	opNegateStmt, opConstAddPC, opFixedAdvancePC               = 6, 8, 9
	opEndSequence, opSetAddress, opDefineFile, opDiscriminator = 1, 2, 3, 4

	languageC, languageCPP = 0x0c, 0x21
)

// fixedSizes holds the sizes of values, and for blocks those of their lengths.
var fixedSizes = map[uint64]int{
	formData1: 1, formData2: 2, formData4: 4, formData8: 8, formData16: 16, formFlag: 1,
	formRef1: 1, formRef2: 2, formRef4: 4, formRef8: 8, formRefSig8: 8, formRefSup4: 4, formRefSup8: 8,
	formStrx1: 1, formStrx2: 2, formStrx3: 3, formStrx4: 4,
	formAddrx1: 1, formAddrx2: 2, formAddrx3: 3, formAddrx4: 4,
	formBlock1: 1, formBlock2: 2, formBlock4: 4,
}
