package swift_test

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/symkit/symkit/symbolize/demangle"
	"github.com/symkit/symkit/symbolize/demangle/swift"
)

var (
	full     = demangle.New(demangle.Full).With(swift.Scheme())
	short    = demangle.New(demangle.NoParams).With(swift.Scheme())
	shortest = demangle.New(demangle.NoTemplates).With(swift.Scheme())
	forms    = []*demangle.Demangler{full, short, shortest}
)

// Pieces of names. After cart, AA is the module, AB the word Cart and AC the type.
const (
	cart = "$s4Shop4CartV"
	till = "$s4Shop4TillC"
	pay  = "$s4Shop3payyyF"
	paid = "Shop.pay() -> ()"
)

// composed are names put together from the grammar, with their three forms. A form
// that is left out is the same as the one before.
var composed = []struct {
	name  string
	texts [3]string
}{
	// Prefixes and suffixes.
	{"_" + pay, [3]string{paid, "pay()"}},
	{"$S4Shop3payyyF", [3]string{paid, "pay()"}},
	{"_$e4Shop3payyyF", [3]string{paid, "pay()"}},
	{pay + ".cold.1", [3]string{paid + ` with unmangled suffix ".cold.1"`, "pay()"}},
	{pay + "@plt", [3]string{paid + "@plt", "pay()@plt"}},
	{pay + ".2$plt", [3]string{paid + ` with unmangled suffix ".2"$plt`, "pay()$plt"}},

	// Identifiers. In RFC 3492, "bücher" is "bcher-kva".
	{"$s7PetShop0A4CartV04openbC0yyF", [3]string{"PetShop.PetCart.openShopCart() -> ()", "PetCart.openShopCart()"}},
	{"$s4Shop009bcher_kvayyF", [3]string{"Shop.bücher() -> ()", "bücher()"}},
	{cart + "2peoiyyACz_SitFZ", [3]string{"static Shop.Cart.+= infix(inout Shop.Cart, Swift.Int) -> ()", "static Cart.+= infix(_:_:)"}},
	{"$s4Shop3pay3_F1LLyyF", [3]string{"Shop.(pay in _F1)() -> ()", "pay()"}},
	{"$sSC4OopsLEVN", [3]string{"type metadata for __C_Synthesized.related decl 'E' for Oops", "type metadata for related decl 'E' for Oops"}},

	// Entities.
	{cart + "3add5countySi_tF", [3]string{"Shop.Cart.add(count: Swift.Int) -> ()", "Cart.add(count:)"}},
	{cart + "5totalSivg", [3]string{"Shop.Cart.total.getter : Swift.Int", "Cart.total.getter"}},
	{cart + "4doneyycvpWvd", [3]string{"direct field offset for Shop.Cart.done : () -> ()", "direct field offset for Cart.done"}},
	{cart + "2atSSSi_tciM", [3]string{"Shop.Cart.subscript.modify : (at: Swift.Int) -> Swift.String", "Cart.subscript.modify"}},
	{cart + "ACycfC", [3]string{"Shop.Cart.init() -> Shop.Cart", "Cart.init()"}},
	{till + "ACycfC", [3]string{"Shop.Till.__allocating_init() -> Shop.Till", "Till.__allocating_init()"}},
	{till + "fD", [3]string{"Shop.Till.__deallocating_deinit", "Till.__deallocating_deinit"}},
	{pay + "SbyXEfu0_", [3]string{"implicit closure #2 () -> Swift.Bool in " + paid, "implicit closure #2 in pay()"}},
	{pay + "3tipL_yySiF", [3]string{"tip #1 (Swift.Int) -> () in " + paid, "tip #1 (_:) in pay()"}},
	{pay + "3tipL0_Sivg", [3]string{"getter of tip #2 : Swift.Int in " + paid, "getter of tip #2 in pay()"}},
	{pay + "3TipL_V3addyyF", [3]string{"add() -> () in Tip #1 in " + paid, "add() in Tip #1 in pay()"}},
	{pay + "fA1_", [3]string{"default argument 2 of " + paid, "default argument 2 of pay()"}},
	{"$sSa4ShopSiRszlE3sumSiyF", [3]string{"(extension in Shop):Swift.Array<A where A == Swift.Int>.sum() -> Swift.Int", "Array<A>.sum()", "Array.sum()"}},
	{"$s4Shop1a_1b_WZ", [3]string{"one-time initialization function for (a, b)"}},

	// Types.
	{"$sSDySSSaySiSgGGN", [3]string{"type metadata for [Swift.String : [Swift.Int?]]", "type metadata for [String : [Int?]]", "type metadata for Dictionary"}},
	{cart + "4ItemOySi_SSGMa", [3]string{"type metadata accessor for Shop.Cart<Swift.Int>.Item<Swift.String>", "type metadata accessor for Cart<Int>.Item<String>", "type metadata accessor for Cart.Item"}},
	{"$sSH_SEpSgD", [3]string{"(Swift.Hashable & Swift.Encodable)?", "(Hashable & Encodable)?", "Optional"}},
	{"$syp_ypmypXpyXltD", [3]string{"(Any, Any.Protocol, Any.Type, Swift.AnyObject)"}},
	{"$sSi1n_SSdtD", [3]string{"(n: Swift.Int, Swift.String...)", "(n: Int, String...)"}},
	{"$sBi64_Bv2_WV", [3]string{"value witness table for Builtin.Vec2xInt64"}},
	{"$sSiz_SbXxD", [3]string{"{ var Swift.Int, let Swift.Bool }", "{ var Int, let Bool }"}},
	{"$s$7_SiXSAD", [3]string{"[8 of Swift.Int]", "[8 of Int]"}},
	{"$sSl_pSi7ElementRts_XPD", [3]string{"any Swift.Collection<Self.Element == Swift.Int>", "any Collection<Self.Element == Int>"}},
	{"$s4Shop4viewQrvpQOMQ", [3]string{"opaque type descriptor for <<opaque return type of Shop.view : some>>", "opaque type descriptor for <<opaque return type of view>>"}},

	// Generics and packs.
	{"$s4Shop3sumy7ElementQzxSTRzSjADRQlF", [3]string{"Shop.sum<A where A: Swift.Sequence, A.Element: Swift.Numeric>(A) -> A.Element", "sum<A>(_:)", "sum(_:)"}},
	{"$s4Shop1fyyq_Rl_CRi_zr0_lF", [3]string{"Shop.f<A, B where B: AnyObject, A: ~Swift.Copyable>(B) -> ()", "f<A, B>(_:)", "f(_:)"}},
	{"$s4Shop1fyyxxQp_tRvzlF", [3]string{"Shop.f<each A>(repeat A) -> ()", "f<each A>(_:)", "f(_:)"}},
	{cart + "ySi_SbQPGD", [3]string{"Shop.Cart<Pack{Swift.Int, Swift.Bool}>", "Cart<Pack{Int, Bool}>", "Cart"}},
	{"$sShy4Shop4CartVACSH3AppyHCg_GD", [3]string{"Swift.Set<Shop.Cart>", "Set<Cart>", "Set"}},

	// Concurrency.
	{"$s4Shop3payyyYaKFTY2_", [3]string{"(3) suspend resume partial function for Shop.pay() async throws -> ()", "pay()"}},
	{"$s4Shop3runyySiyYaYbScEYKScMYcYTcF", [3]string{"Shop.run(@Swift.MainActor @Sendable () async throws(Swift.CancellationError) -> sending Swift.Int) -> ()", "run(_:)"}},

	// Thunks and witnesses.
	{cart + "SQAASQ2eeoiySbx_xtFZTW", [3]string{
		"protocol witness for static Swift.Equatable.== infix(A, A) -> Swift.Bool in conformance Shop.Cart : Swift.Equatable in Shop",
		"protocol witness for static Equatable.== infix(_:_:) in conformance Cart"}},
	{cart + "wxx", [3]string{"destroy value witness for Shop.Cart", "destroy for Cart"}},
	{cart + "WOc", [3]string{"outlined init with copy of Shop.Cart", "outlined init with copy of Cart"}},
	{pay + "ToTm", [3]string{"merged @objc " + paid, "@objc pay()"}},
	{"$sSiIegy_SiIegHn_TRTA", [3]string{
		"partial apply forwarder for reabstraction thunk helper from @escaping @callee_guaranteed (@unowned Swift.Int) -> () to @escaping @callee_guaranteed @async (@in_guaranteed Swift.Int) -> ()",
		"partial apply for thunk for @escaping @callee_guaranteed (@unowned Int) -> ()"}},
	{"$sxs5Error_plySiIsgrzo_D", [3]string{
		"@callee_guaranteed @substituted <A> () -> (@out A, @error @owned Swift.Error) for <Swift.Int>",
		"@callee_guaranteed @substituted <A> () -> (@out A, @error @owned Error) for <Int>",
		"@callee_guaranteed () -> (@out A, @error @owned Error) for <Int>"}},
	{cart + "5totalSivpACTk", [3]string{"key path setter for Shop.Cart.total : Swift.Int : Shop.Cart", "key path setter for Cart.total : Cart"}},
	{"$sSiSSTH", [3]string{"key path index equality operator for (Swift.Int, Swift.String)", "key path index equality operator for (Int, String)"}},
	{pay + "TJrSUSpSr", [3]string{"reverse-mode derivative of " + paid + " with respect to parameters {0, 2} and results {0}", "reverse-mode derivative of pay()"}},

	// Macros.
	{"@__swiftmacro_4Shop3payyyF3logfMf0_", [3]string{"freestanding macro expansion #2 of log in " + paid, "freestanding macro expansion #2 of log in pay()"}},
	{cart + "5total5WatchfMa_", [3]string{"accessor macro @Watch expansion #1 of total in Shop.Cart", "accessor macro @Watch expansion #1 of total in Cart"}},

	// Specializations.
	{pay + "Si_SbTgq5Tf4ndGX_g", [3]string{
		"function signature specialization <Arg[1] = Dead and Owned To Guaranteed and Exploded, Return = Owned To Guaranteed> of " +
			"generic specialization <serialized, Swift.Int, Swift.Bool> of " + paid, "specialized pay()"}},
	{pay + "12$s3App1fSiyFSb2_7Tf1cpsbpi5_n", [3]string{
		"function signature specialization <Arg[0] = [Closure Propagated : App.f() -> Swift.Int, Argument Types : [Swift.Bool], " +
			"Arg[1] = [Constant Propagated String : u8'7'], Arg[2] = [Constant Propagated Integer : 5]> of " + paid, "specialized pay()"}},
	{pay + "5$s3ApTf3pf_n", [3]string{"function signature specialization <Arg[0] = [Constant Propagated Function : $s3Ap]> of " + paid, "specialized pay()"}},
}

func TestComposedNames(t *testing.T) {
	for _, c := range composed {
		want := ""
		for form, d := range forms {
			want = cmp.Or(c.texts[form], want)
			if got := d.Name(c.name); got != want {
				t.Errorf("%s in form %d\n got %s\nwant %s", c.name, form, got, want)
			}
		}
	}
}

func TestWhatIsNotUnderstoodStays(t *testing.T) {
	for why, name := range map[string]string{
		"nothing":                    "$s",
		"only a module":              "$s4Shop",
		"operands left over":         "$s4Shop4CartVSi",
		"cut in an identifier":       "$s4Shop4Ca",
		"cut in an operator":         cart + "M",
		"unknown operator":           cart + "Mw",
		"substitution not yet made":  cart + "_ADtN",
		"word not yet seen":          "$s4Shop0B0VN",
		"a label is missing":         cart + "1f1aySi_SitF",
		"a struct as a protocol":     cart + "SiAAMc",
		"too many argument lists":    "$sSay_SiGN",
		"symbolic reference":         "$s\x01abcdN",
		"control byte":               "$s4Sh\x1bp3payyyF",
		"bad Punycode":               "$s4Shop003a_KyyF",
		"number past 32 bits":        pay + "TY4294967296_",
		"Swift 4.0":                  "_T04Shop3payyyF",
		"variable that reads as A":   "$ex",
		"variable that reads as one": "$SSL",
	} {
		for _, d := range forms {
			if got := d.Name(name); got != name {
				t.Errorf("%s: %q gave %q", why, name, got)
			}
		}
	}
}

func TestNamesInText(t *testing.T) {
	got := short.Text("3 Shop 0x10 _" + pay + " + 8, catch ($ex) in $size, _Z1fv.")
	if want := "3 Shop 0x10 pay() + 8, catch ($ex) in $size, f."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWorkIsBounded(t *testing.T) {
	doubling := "$s1m1aV"
	for last := 'C'; last < 'Z'; last++ {
		doubling += fmt.Sprintf("_A%ctSg", last) // each is a pair of the one before
	}
	for why, name := range map[string]string{
		"doubling":   doubling + "N",
		"depth":      "$sSi" + strings.Repeat("Sg", 1100) + "N",
		"contexts":   "$s1m" + strings.Repeat("1aV", 1100) + "N",
		"repeats":    "$sSi_" + strings.Repeat("S2048i", 2000) + "tN",
		"words":      "$s8000" + strings.Repeat("w", 8000) + "0" + strings.Repeat("a", 8000) + "A0VN",
		"parameters": "$sxr999999998_luD",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		text, _, ok := swift.Scheme().Demangle(name, demangle.Full)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; ok || used > 32<<20 {
			t.Errorf("%s: %d bytes of text, %d allocated", why, len(text), used)
		}
	}
	if got, want := short.Name("$sSi"+strings.Repeat("Sg", 1000)+"D"), "Int"+strings.Repeat("?", 1000); got != want {
		t.Errorf("within the limit, got %.40s", got)
	}
}
