package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestDemangleCommand(t *testing.T) {
	const name = "_ZNK2ns3BoxIiE3putIcEEvT_"
	for _, c := range []struct{ args, input, want string }{
		{args: name + " main", input: "unread", want: "void ns::Box<int>::put<char>(char) const\nmain\n"},
		{args: "-p " + name, want: "ns::Box<int>::put<char>\n"},
		{args: name + " --no-templates", want: "ns::Box::put\n"},
		{args: "$s4Shop3payyySiF", want: "Shop.pay(Swift.Int) -> ()\n"},
		{args: "-p", input: "_$s4Shop3payyySiF + 8\n", want: "pay(_:) + 8\n"},
		{args: "_Z2\x1bcv", want: `\x1bc()` + "\n"},
		{input: "\ufeff_Z1fv\r\n\r\n#1\t_RNvC1a1g+0x4 \x1b", want: "f()\n\n#1\ta::g+0x4 \\x1b\n"},
		{input: "\xff\xfe_\x00Z\x001\x00f\x00v\x00\n\x00", want: "f()\n"},
	} {
		if got := call(c.input, strings.Fields("demangle "+c.args)...); got != (outcome{out: c.want}) {
			t.Errorf("%q on %q: got %+v, want %q", c.args, c.input, got, c.want)
		}
	}
}

func TestDemangleGoesOnAfterALongLine(t *testing.T) {
	got := call(strings.Repeat("x", 2<<20)+"\n_Z1fv\n", "demangle")
	if got.out != "\nf()\n" || got.status != exitBadInput || !strings.Contains(got.messages, "line 1:") {
		t.Errorf("got %.200q, %q and status %d", got.out, got.messages, got.status)
	}
}

func TestDemangleAnswersEachLineAtOnce(t *testing.T) {
	in, questions := io.Pipe()
	answers, out := io.Pipe()
	defer questions.Close()
	go run(&console{in: in, out: out, messages: io.Discard}, []string{"demangle"})
	fmt.Fprintln(questions, "_Z1fv")
	if got, err := bufio.NewReader(answers).ReadString('\n'); got != "f()\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
