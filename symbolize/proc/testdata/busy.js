// Answers each line of its input, after a second of CPU time for "work" and 20 ms for any other but "flush".
const fs = require("fs");

/** @param {number} n @returns {number} */
function fibonacci(n) {
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

/** CPU time, so that a busy machine gets as much work done. @returns {number} */
function milliseconds() {
	const { user, system } = process.cpuUsage();
	return (user + system) / 1000;
}

/** @param {number} duration */
function work(duration) {
	for (const end = milliseconds() + duration; milliseconds() < end; ) {
		JSON.parse(JSON.stringify(Array.from({ length: 200 }, (_, i) => String(fibonacci(i % 14))).sort()));
	}
}

// V8 writes its jitdump only when a buffer is full, so this compiles patterns until the file has grown.
function flush() {
	const size = () => fs.statSync(`jit-${process.pid}.dump`).size;
	for (let i = 0, before = size(); size() === before; i++) {
		if (i === 100000) throw new Error("the jitdump does not grow");
		const pattern = new RegExp(`filler(${i})+`);
		pattern.test("interpreted");
		pattern.test("compiled");
	}
}

require("readline").createInterface({ input: process.stdin }).on("line", (/** @type {string} */ line) => {
	if (line === "flush") flush();
	else work(line === "work" ? 1000 : 20);
	console.log("0x0");
});
