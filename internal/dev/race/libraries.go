//go:build linux

package main

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed gimli/Cargo.toml gimli/src
var gimliSource embed.FS

// debianCrates is where Debian's librust packages are.
const debianCrates = "/usr/share/cargo/registry"

func (r *race) buildGimli() (program string, err error) {
	if err := os.CopyFS(r.dir, gimliSource); err != nil {
		return "", err
	}
	cmd := exec.Command("cargo", "build", "--release", "--quiet", "--target-dir", "target")
	if found, _ := filepath.Glob(debianCrates + "/addr2line-0.19*"); len(found) > 0 {
		cmd.Args = append(cmd.Args, "--offline",
			"--config", `source.crates-io.replace-with="system"`, "--config", `source.system.directory="`+debianCrates+`"`)
	}
	cmd.Dir = filepath.Join(r.dir, "gimli")
	return filepath.Join(cmd.Dir, "target/release/gimli-runner"), complete(cmd)
}

var measures = [...]struct{ name, unit string }{
	{"First answer", "ms"}, {"All by Batch", "ms"}, {"All on one core", "ms"}, {"Warm lookup", "ns"}, {"Peak memory", "MB"},
}

func (r *race) compareLibraries(inputs []input) error {
	gimli, err := r.buildGimli()
	if err != nil {
		return err
	}
	heading := []string{"File"}
	for _, m := range measures {
		heading = append(heading, m.name)
	}
	r.printHeading(heading...)
	var bars []chartRow
	for _, in := range inputs {
		var all [len(measures)]series
		for range r.runs {
			if err := r.runPair(gimli, in, &all); err != nil {
				return err
			}
		}
		cells, row := []string{in.label}, chartRow{label: in.label}
		for i, s := range all {
			row.ratios[i] = s.ratio()
			cells = append(cells, fmt.Sprintf("%s %s (%s×)", figure(median(s.ours)), measures[i].unit, figure(s.ratio())))
		}
		r.printRow(cells...)
		bars = append(bars, row)
	}
	if r.chart == "" {
		return nil
	}
	return os.WriteFile(r.chart, drawChart(bars), 0o666)
}

func (r *race) runPair(gimli string, in input, all *[len(measures)]series) error {
	if err := in.rotate(); err != nil {
		return err
	}
	theirs, err := r.measureRunner(exec.Command(gimli, in.path, in.addresses))
	if err != nil {
		return err
	}
	loop, err := r.measureSymkit("loop", in)
	if err != nil {
		return err
	}
	batch, err := r.measureSymkit("batch", in)
	if err != nil {
		return err
	}
	// symkit also answers from symbols, so it may find a few more.
	if loop.Frames != batch.Frames || loop.Frames < theirs.Frames*98/100 || theirs.Frames < loop.Frames*90/100 {
		return fmt.Errorf("%s: the work differs: gimli found %d frames, the loop %d and the batch %d", in.path, theirs.Frames, loop.Frames, batch.Frames)
	}
	all[0].add(millis(loop.First), millis(theirs.First))
	all[1].add(millis(batch.All), millis(theirs.All))
	all[2].add(millis(loop.All), millis(theirs.All))
	all[3].add(float64(loop.Pass)/float64(r.count), float64(theirs.Pass)/float64(r.count))
	all[4].add(loop.peakMB, theirs.peakMB)
	return nil
}
