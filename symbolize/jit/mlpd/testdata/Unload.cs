using System;
using System.IO;
using System.Reflection;

class Marker { public long Field = 1; }
struct Wide { public long Field; }

class Unload {
    public static object Kept;

    static void Main() {
        // A copy of an assembly that is loaded already has its image unloaded at once.
        string own = typeof(Unload).Assembly.Location, copy = own + ".copy.exe";
        File.Copy(own, copy);
        Assembly.LoadFrom(copy);
        AppDomain.Unload(AppDomain.CreateDomain("brief"));
        for (int i = 0; i < 1000; i++) Kept = new Marker();
        Kept = new Wide[1 << 28]; // its pages are never touched
    }
}
