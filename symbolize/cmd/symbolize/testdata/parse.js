// Spends its time in V8's parser of JSON, which is native code.
const text = JSON.stringify(Array.from({ length: 5000 }, (_, i) => ({ i, name: `item ${i}` })));
function parseOften() {
  for (let round = 0; round < 300; round++) JSON.parse(text);
}
parseOften();
