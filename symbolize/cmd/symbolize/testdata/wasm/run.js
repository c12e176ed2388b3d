// Calls run(3) in the module named on the command line, or starts it under WASI.
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

const wasi = new WASI({ version: "preview1" });
const compiled = new WebAssembly.Module(readFileSync(process.argv[2]));
const instance = new WebAssembly.Instance(compiled, wasi.getImportObject());
if (instance.exports.run) {
  instance.exports.run(3);
} else {
  wasi.start(instance);
}
