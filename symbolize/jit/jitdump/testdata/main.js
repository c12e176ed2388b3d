/** @param {number} x */
function scale(x) { return (x * 31 + 7) % 1009; }

/** @param {number} n */
function total(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) {
    sum += scale(i);
  }
  return sum;
}

for (let round = 0; round < 300; round++) total(20000);
