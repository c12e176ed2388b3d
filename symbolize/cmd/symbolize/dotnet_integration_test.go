//go:build integration && linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/symkit/symkit/internal/dev/fixture"
	"github.com/symkit/symkit/symbolize/jit"
)

// This needs the .NET 10 SDK (conda-forge: dotnet-sdk), and no network.
func TestDotNetSDK(t *testing.T) {
	for _, name := range []string{"CLI_TELEMETRY_OPTOUT", "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "NOLOGO", "SYSTEM_GLOBALIZATION_INVARIANT"} {
		t.Setenv("DOTNET_"+name, "1")
	}
	t.Setenv("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false")
	t.Setenv("DOTNET_CLI_HOME", t.TempDir())
	dir := t.TempDir()
	build := func(configuration, debugType string) string {
		source, out := filepath.Join(dir, "src", configuration), filepath.Join(dir, configuration)
		for _, name := range []string{"App.cs", "App.csproj", "nuget.config"} {
			fixture.Run(t, "install", "-D", "-m", "644", "-t", source, fixture.Path(t, "src/"+name))
		}
		fixture.Run(t, "dotnet", "build", source, "--disable-build-servers", "-c", configuration, "-p:DebugType="+debugType, "-o", out)
		return filepath.Join(out, "App.dll")
	}
	debug, release := build("Debug", "portable"), build("Release", "embedded")

	for title, c := range map[string]struct{ app, config, tiered string }{
		"debug":   {debug, sampleProvider + "," + runtimeProvider, "1"},
		"release": {release, sampleProvider + "," + runtimeProvider, "1"},
		// As when a tool attaches to a program that has long been running.
		"optimized, with only a rundown": {release, sampleProvider, "0"},
	} {
		t.Run(title, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "app.nettrace")
			printed := fixture.Run(t, "env", "DOTNET_EnableEventPipe=1", "DOTNET_EventPipeOutputPath="+path, "DOTNET_EventPipeConfig="+c.config,
				"DOTNET_TieredCompilation="+c.tiered, "dotnet", c.app, "100000000")
			checkAssembly(t, c.app, printed)
			checkTrace(t, path, printed)
			checkHotMethod(t, path)
		})
	}

	t.Run("names in the core library", func(t *testing.T) {
		path, printed, _ := strings.Cut(fixture.Run(t, "dotnet", release, "methods"), "\n")
		checkAssembly(t, path, printed)
	})

	t.Run("perf map and jitdump", func(t *testing.T) {
		record := func(granularity string) (perfMap, dump string) {
			dir := t.TempDir()
			fixture.Run(t, "env", "DOTNET_PerfMapEnabled=1", "DOTNET_PerfMapStubGranularity="+granularity, "DOTNET_PerfMapJitDumpPath="+dir, "dotnet", release, "1")
			paths, _ := filepath.Glob(filepath.Join(dir, "*"))
			if len(paths) != 2 {
				t.Fatalf("the runtime wrote %q", paths)
			}
			return paths[1], paths[0]
		}
		check := func(path, problem string, wanted ...string) {
			t.Helper()
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			code, err := new(jitFlags).read(file)
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(code.Problems()); !strings.Contains(got, problem) {
				t.Errorf("%s: got the problems %s, want %s", path, got, problem)
			}
			var names strings.Builder
			for each := range code.(interface{ Map() *jit.Map }).Map().All() {
				names.WriteString(each.Name)
			}
			for _, name := range wanted {
				if !strings.Contains(names.String(), name) {
					t.Errorf("%s lacks %s", path, name)
				}
			}
		}
		perfMap, dump := record("0")
		check(perfMap, ".NET garbled", "Program::Handlers()", "Program::TwoDocuments()") // the neighbours of the junk
		check(dump, "DOTNET_PerfMapStubGranularity=2")
		_, dump = record("2")
		check(dump, "[]", "Program::Größe()", "[PreJIT]")
	})
}
