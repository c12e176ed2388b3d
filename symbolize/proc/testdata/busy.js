// Works for a second at each line of its input.

/** @param {number} n @returns {number} */
function fibonacci(n) {
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

require("readline").createInterface({ input: process.stdin }).on("line", (/** @type {string} */ line) => {
	const end = Date.now() + (line === "work" ? 1000 : 20);
	while (Date.now() < end) {
		JSON.parse(JSON.stringify(Array.from({ length: 200 }, (_, i) => String(fibonacci(i % 14))).sort()));
	}
	console.log("0x0");
});
