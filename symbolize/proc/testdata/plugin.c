unsigned plugin_work(unsigned rounds) {
	volatile unsigned sum = 1;
	while (rounds--) sum = sum * 31 + rounds;
	return sum;
}
