package report_test

// The addresses in the Mach-O fixture, and their answers, are those that
// llvm-symbolizer recorded in macho/arm64.llvm.
const shopUUID = "4c4c44ef-5555-3144-a1dd-1545e8c7f82e"

// samples are made up in the shapes of real reports. See split and expand.
var samples = map[string]struct{ text, missing string }{
	"sanitizer": {`
 ==42==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000 (pc 0x55550000102a)
-    #0 0x55550000102a  (/opt/my app (2)/app+0x«%x gcc5.elf leaf») (BuildId: «id gcc5.elf»)
+    #0 0x55550000102a in leaf «at leaf»
+    #0 0x55550000102a in middle «at middle-calls»
+    #0 0x55550000102a in outer «at outer-calls»
-    #1 0x555500001089 in helper (/opt/app+0x«%x gcc5.elf helper»)
+    #1 0x555500001089 in helper «at helper»
     #2 0x7f47633c6249  (/lib/libc.so.6+0x27249) (BuildId: 8d3f0c)
     #3 0x7f47633c7000  (<unknown module>)
-    #4 0x100000368  (/Applications/Shop:arm64+0x368) (BuildId: 4c4c44ef55553144a1dd1545e8c7f82e)
+    #4 0x100000368 in frameless /src/portable.c:36
-    #0 <null> <null> (other+0x«%x gcc5.elf middle») (BuildId: «id gcc5.elf»)
+    #0 middle «at middle» (other+0x«%x gcc5.elf middle») (BuildId: «id gcc5.elf»)
+    #0 outer «at outer-calls» (other+0x«%x gcc5.elf middle») (BuildId: «id gcc5.elf»)
-(/opt/app+0x«%x gcc5.elf outer»): runtime error: division by zero
+«at outer»: runtime error: division by zero
-SUMMARY: AddressSanitizer: SEGV (/opt/app+0x«%x gcc5.elf leaf») (BuildId: «id gcc5.elf»)
+SUMMARY: AddressSanitizer: SEGV «at leaf» in leaf
`, "libc.so.6 (build ID 8d3f0c): 1"},

	"markup": {`
 {{{reset}}}
 {{{module:0:libx.so:elf:«id gcc5.elf»}}}
 {{{mmap:0x7f0000001000:0x4000:load:0:rx:0x1000}}}
-{{{bt:0:«%#x gcc5.elf middle +0x7f0000000000»:pc}}}
+    #0.1  «%#016x gcc5.elf middle +0x7f0000000000» middle «at middle» (libx.so+«%#x gcc5.elf middle»)
+    #0    «%#016x gcc5.elf middle +0x7f0000000000» outer «at outer-calls» (libx.so+«%#x gcc5.elf middle»)
-{{{bt:1:«%#x gcc5.elf outer +0x7f0000000001»}}}
+    #1    «%#016x gcc5.elf outer +0x7f0000000000» outer «at outer» (libx.so+«%#x gcc5.elf outer»)
 {{{bt:2:0x1234}}}
-signed {{{pc:«%#x gcc5.elf helper +0x2a7d7f0000000000»}}} in {{{symbol:_Z1fi}}} {{{hexdict:a}}}
+signed helper[«at helper»] in f(int) {{{hexdict:a}}}
`, "the markup: 1"},

	"tombstone": {`
 backtrace:
-      #00 pc «%016x gcc5.elf middle»  /data/app/~~a==/b==/lib/libx.so (BuildId: «id gcc5.elf»)
+      #00 pc «%016x gcc5.elf middle» => middle at «at middle» (inlined)
+      #00 pc «%016x gcc5.elf middle»  /data/app/~~a==/b==/lib/libx.so (BuildId: «id gcc5.elf») => outer at «at outer-calls»
-F DEBUG   : #01 pc «%016x gcc5.elf outer»  /base.apk!libx.so (offset 0x4000) (a::operator+(b (*)(int))+12) (BuildId: «id gcc5.elf»)
+F DEBUG   : #01 pc «%016x gcc5.elf outer»  /base.apk!libx.so (offset 0x4000) (a::operator+(b (*)(int))+12) (BuildId: «id gcc5.elf») => outer at «at outer»
-  native: #02 pc «%08x gcc5.elf helper»  /base.apk (offset 4000) (???) (BuildId: «id gcc5.elf»)
+  native: #02 pc «%08x gcc5.elf helper»  /base.apk (offset 4000) (???) (BuildId: «id gcc5.elf») => helper at «at helper»
-  #03  pc 0x«%x gcc5.elf helper +0xb400000000000000» sp 0000007fe0  /data/app (deleted)
+  #03  pc 0x«%x gcc5.elf helper +0xb400000000000000» sp 0000007fe0  /data/app (deleted) => helper at «at helper»
-  #04 pc «%08x thumbv7a.elf outer +1»  /system/lib/libthumb.so (outer+28)
+  #04 pc «%08x thumbv7a.elf outer +1»  /system/lib/libthumb.so (outer+28) => outer at «at outer»
   #05 pc 000000000028d32a  /base.apk (offset 0x1eff000) (com.shop.Cart.run+570)
   #06 pc 00000000000a9500  /system/framework/boot.oat (java.lang.Thread.run+64) (BuildId: 1dfca4)
   #07 pc 0000007000001000  <anonymous:7000000000>
   #08 pc «%016x gcc5.elf outer»  /data/app (BuildId: 51aa07)
`, "app (build ID 51aa07): 1"},

	"glibc": {`
-./app(+«%#x gcc5.elf middle +1») [«%#x gcc5.elf middle +0x555500000001»]
+./app(+«%#x gcc5.elf middle +1») [«%#x gcc5.elf middle +0x555500000001»] => middle at «at middle» (inlined)
+./app(+«%#x gcc5.elf middle +1») [«%#x gcc5.elf middle +0x555500000001»] => outer at «at outer-calls»
-/opt/my shop/app(fail+0x1)[«%#x gcc5.elf fail +0x555500000001»]
+/opt/my shop/app(fail+0x1)[«%#x gcc5.elf fail +0x555500000001»] => fail at «at fail»
-app() [«%#x gcc5.elf outer +1»]
+app() [«%#x gcc5.elf outer +1»] => outer at «at outer»
 linux-vdso.so.1(__kernel_rt_sigreturn+0x0)[0xffff9000079c]
-./app[«%#x gcc5.elf outer»]
+./app[«%#x gcc5.elf outer»] => outer at «at outer»
-libthumb.so() [«%#x thumbv7a.elf outer +1»]
+libthumb.so() [«%#x thumbv7a.elf outer +1»] => middle at «at middle» (inlined)
+libthumb.so() [«%#x thumbv7a.elf outer +1»] => outer at «at outer-calls»
 /other/app(+«%#x gcc5.elf outer +1») [«%#x gcc5.elf outer +0x555500000011»]
 [0x7f0000001234]
 the flags are [0x1]
`, "linux-vdso.so.1: 1, app: 1"},

	// In namesakes.elf one probe has 0x10 bytes of room, with its mark at 0, and
	// the other 0x30, with its mark at 0x28.
	"oops": {`
 ------------[ cut here ]------------
-[    1.5] WARNING: CPU: 0 PID: 1 at fs/a.c:1 probe+0x28/0x30
+[    1.5] WARNING: CPU: 0 PID: 1 at fs/a.c:1 probe+0x28/0x30 => probe at «at large-probe»
 [    1.5] CPU: 0 PID: 1 Comm: init Not tainted 6.1.0 #1
-[    1.5] RIP: 0010:used+0x13/0x15 [my_driver]
+[    1.5] RIP: 0010:used+0x13/0x15 [my_driver] => used at «at work»
 [    1.5] Call Trace:
-[    1.5]  used+0x13/0x15 [my_driver]
+[    1.5]  used+0x13/0x15 [my_driver] => used at «at work»
-[    1.5]  ? probe+0x1/0x10
+[    1.5]  ? probe+0x1/0x10 => probe at «at small-probe»
-[    1.5]  [<ffffffff81000169>] probe+0x29/0x30
+[    1.5]  [<ffffffff81000169>] probe+0x29/0x30 => probe at «at large-probe»
-[    1.5]  setup+0x1/0x1000 [my_driver]
+[    1.5]  setup+0x1/0x1000 [my_driver] => setup at «at setup»
 [    1.5]  twin+0x1/0x10
 [    1.5]  probe+0x1/0x90
 [    1.5]  absent+0x1/0x10
 [    1.5]  probe+0x1/0x10 [ext4]
 ------------[ cut here ]------------
 CPU: 0 PID: 1 Comm: init Tainted: G        W    6.1.0 #2 «id gcc5.elf»
-pc : fail+0x0/0x3
+pc : fail+0x0/0x3 => fail at «at fail»
- probe+0x1/0x10 [other «id kernel/namesakes.elf»]
+ probe+0x1/0x10 [other «id kernel/namesakes.elf»] => probe at «at small-probe»
`, "vmlinux: 3, ext4.ko: 1"},

	"go": {`
 SIGSEGV: segmentation violation
-PC=«%#x gcc5.elf outer» m=0 sigcode=1 addr=0x0
+PC=«%#x gcc5.elf outer» m=0 sigcode=1 addr=0x0 => outer at «at outer»
 signal arrived during cgo execution

 goroutine 1 [syscall]:
-non-Go function at pc=«%#x gcc5.elf middle»
+middle
+	«at middle» pc=«%#x gcc5.elf middle»
+outer
+	«at outer-calls» pc=«%#x gcc5.elf middle»
-non-Go function
-	pc=«%#x gcc5.elf helper»
+helper
+	«at helper» pc=«%#x gcc5.elf helper»
 non-Go function at pc=0x7f0000001234
 main.main()
 	/src/main.go:9 +0x13
`, "the Go program: 1"},

	"crash": {`
 Incident Identifier: 1
 Code Type:           ARM-64 (Native)

 Last Exception Backtrace:
-(0x102a0036c 0x18e1bdbde)
+0   Shop                          	0x102a0036c frameless + 4 (/src/portable.c:36)
+1   UIKit                         	0x18e1bdbde 0x18e000000 + 1825758

 Thread 0 name:  Dispatch queue: com.apple.main-thread
 Thread 0 Crashed:
-0   My Shop 2   	0x0000000102a00344 0x102a00000 + 836
+0   My Shop 2   	0x0000000102a00344 store_twice (/src/portable.c:19) [inlined]
+0   My Shop 2   	0x0000000102a00344 before + 28 (/src/portable.c:25)
-1   My Shop 2   	0x0000000102a00344 Shop.before() + 28
+1   My Shop 2   	0x0000000102a00344 Shop.before() + 28 (/src/portable.c:24)
-2   My Shop 2   	0x3f1d880102a0036c _mh_execute_header + 876
+2   My Shop 2   	0x3f1d880102a0036c frameless + 4 (/src/portable.c:36)
 3   My Shop 2   	0x0000000102a00348 store_twice + 4 [inlined]
 4   My Shop 2   	0x0000000102a00348 before + 32
 5   UIKit       	0x000000018e1bdbde -[UIView(Internal) layout] + 110
 6   JIT         	0x0000000300000000 0x0 + 12884901888

 Binary Images:
        0x102a00000 -        0x102a03fff +My Shop 2 arm64  <4c4c44ef55553144a1dd1545e8c7f82e> /var/Shop.app/Shop
                0x0 - 0xffffffffffffffff ??? (*) <00000000-0000-0000-0000-000000000000> ???
        0x18e000000 -        0x18effffff com.apple.UIKit (1.0 - 7) <00112233-4455-6677-8899-AABBCCDDEEFF> /System/UIKit
`, "JIT: 1, UIKit (build ID 00112233445566778899aabbccddeeff): 2"},

	"ips": {`
 {"app_name":"Shöp 🛒","bug_type":"309"}
 {
   "asi" : {"dyld":["0   Shop 0x102a00344 0x102a00000 + 836 \" {", "🛒 probe+0x1/0x10"]},
-  "lastExceptionBacktrace" : [{"imageOffset":836,"imageIndex":1}],
+  "lastExceptionBacktrace" : [{"imageOffset":836,"imageIndex":1,"symbol":"before","symbolLocation":28,"sourceFile":"/src/portable.c","sourceLine":24}],
   "threads" : [{"id":18446744073709551615,"frames":[
-    {"imageOffset":836, "imageIndex":1, "region":"<a>"},
+    {"imageOffset":836,"imageIndex":1,"symbol":"store_twice","inline":true,"sourceFile":"/src/portable.c","sourceLine":19},{"imageOffset":836,"imageIndex":1,"region":"<a>","symbol":"before","symbolLocation":28,"sourceFile":"/src/portable.c","sourceLine":25},
-    {
-      "symbol": "Shop.frameless()", "symbolLocation": 4,
-      "imageOffset": 876, "imageIndex": 1
-    },
+    {"imageOffset":876,"imageIndex":1,"symbol":"Shop.frameless()","symbolLocation":4,"sourceFile":"/src/portable.c","sourceLine":36},
-    {"imageOffset":4611686022766396268,"imageIndex":2},
+    {"imageOffset":4611686022766396268,"imageIndex":2,"symbol":"frameless","symbolLocation":4,"sourceFile":"/src/portable.c","sourceLine":36},
     {"imageOffset":12,"symbol":"start","symbolLocation":4,"imageIndex":0},
     {"imageOffset":12,"imageIndex":2}, {"imageOffset":12,"imageIndex":3}]}],
   "usedImages" : [
   {"arch":"arm64e","base":6677331968,"size":4096,"uuid":"00112233-4455-6677-8899-aabbccddeeff","path":"\/usr\/lib\/dyld","name":"dyld"},
   {"arch":"arm64","base":4339007488,"size":16384,"uuid":"` + shopUUID + `","path":"\/Users\/USER\/*\/Shop","name":"Shop"},
   {"size":0,"source":"A","base":0,"uuid":"00000000-0000-0000-0000-000000000000"}]
 }
`, "???: 2, dyld (build ID 00112233445566778899aabbccddeeff): 1"},

	"ips that is cut": {`
 {"bug_type":"309"}
 {"threads":[{"frames":[{"imageOffset":836,"imageIndex":0},{"imageOffset":876,"imageIn
`, "the .ips report: 2"},
}
