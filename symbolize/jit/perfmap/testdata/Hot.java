/** Gets a method compiled, says so, and lives until its input ends. */
public class Hot {
    static int mix(int n, String s) {
        return n * 31 + s.length();
    }

    public static void main(String[] args) throws java.io.IOException {
        int sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum = mix(sum, "x");
        }
        System.out.println(sum);
        System.in.read();
    }
}
