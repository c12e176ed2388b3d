package dotnet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/symkit/symkit/internal/budget"
	"github.com/symkit/symkit/internal/format/pefile"
	"github.com/symkit/symkit/internal/regular"
	"github.com/symkit/symkit/internal/section"
	"github.com/symkit/symkit/symbolize"
)

// A noPDB says why an assembly has no lines, where nothing is damaged.
type noPDB string

func (e noPDB) Error() string { return string(e) }
func (e noPDB) Unwrap() error { return symbolize.ErrNoDebugFile }

// Open reads the assembly at path. Its PDB is inside it, or else the first that
// matches beside it, in one of dirs, or where the compiler wrote it. Without one
// there are only names: see [Assembly.Problems].
func Open(path string, dirs ...string) (*Assembly, error) {
	file, info, err := regular.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	a, link, err := readImage(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if a.pdb == nil && link.ID != nil {
		places := pdbPlaces(slices.Concat([]string{filepath.Dir(path)}, dirs), path, link.Path)
		if isLocal(link.Path) {
			places = append(places, link.Path)
		}
		a.problems.Add(a.findPDB(places, link.ID))
	}
	a.explainLackOfLines(link)
	return a.finish(), nil
}

// OpenBytes is like [Open] for files in memory, and keeps pdb, which may be nil. It
// fails if that is given and cannot serve.
func OpenBytes(image, pdb []byte) (*Assembly, error) {
	a, link, err := readImage(bytes.NewReader(image), int64(len(image)))
	switch {
	case err != nil:
		return nil, err
	case pdb == nil:
		a.explainLackOfLines(link)
		return a.finish(), nil
	case link.ID == nil:
		return nil, errors.New("the assembly names no Portable PDB")
	}
	a.account.Grant(int64(len(pdb)))
	a.pdb, err = parsePDB(pdb, link.ID, a.account)
	if err != nil {
		return nil, fmt.Errorf("the PDB: %w", err)
	}
	return a.finish(), nil
}

// FromPDBs returns a function for nettrace.Lines. For the path that an assembly had
// on the traced machine, it looks in that folder and in dirs. A PDB with the
// assembly's name and the right GUID is enough, and so is an assembly that has it inside.
// Frames have no names, since a trace has those.
func FromPDBs(dirs ...string) func(path string, guid [16]byte) (symbolize.Resolver, error) {
	dirs = slices.Clone(dirs)
	return func(path string, guid [16]byte) (symbolize.Resolver, error) {
		dirs := dirs
		if isLocal(path) {
			dirs = slices.Concat([]string{filepath.Dir(path)}, dirs)
		}
		a := &Assembly{account: budget.New(0, 0)}
		refusal := a.findPDB(pdbPlaces(dirs, path), guid[:])
		for _, dir := range dirs {
			if a.pdb == nil {
				refusal = cmp.Or(refusal, a.findEmbedded(filepath.Join(dir, baseName(path)), guid[:]))
			}
		}
		if a.pdb == nil {
			return nil, cmp.Or(refusal, error(symbolize.ErrNoDebugFile))
		}
		return a.finish(), nil
	}
}

// isLocal reports whether a path from an input is absolute and cannot name a
// share, which Windows would reach over the network.
func isLocal(path string) bool {
	return filepath.IsAbs(path) && len(filepath.VolumeName(path)) <= len("C:")
}

// baseName takes the paths of any system.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

// pdbPlaces returns where in dirs the PDB could be that is named after one of files.
func pdbPlaces(dirs []string, files ...string) (places []string) {
	for _, dir := range dirs {
		for _, file := range files {
			name := baseName(file)
			if extension := strings.ToLower(filepath.Ext(name)); extension == ".dll" || extension == ".exe" || extension == ".pdb" {
				name = name[:len(name)-len(extension)]
			}
			places = append(places, filepath.Join(dir, name+".pdb"))
		}
	}
	return places
}

// findPDB takes the first file that has the ID. If none has, it returns why the
// first that exists was refused.
func (a *Assembly) findPDB(places []string, id []byte) (refusal error) {
	for _, path := range places {
		err := a.readPDB(path, id)
		if err == nil {
			return nil
		}
		if !errors.Is(err, fs.ErrNotExist) && refusal == nil {
			refusal = fmt.Errorf("%s is not used: %w", path, err)
		}
	}
	return refusal
}

func (a *Assembly) readPDB(path string, id []byte) error {
	file, info, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head, err := section.Load(pdbName, file, info.Size(), 0, uint64(min(info.Size(), int64(len(metadataMagic)))))
	if err != nil {
		return err
	}
	if string(head) != metadataMagic {
		return errors.New("it is not a Portable PDB")
	}
	data, err := section.Load(pdbName, section.Open(file, info.Size()), info.Size(), 0, uint64(info.Size()))
	if err != nil {
		return err
	}
	a.pdb, err = parsePDB(data, id, a.account)
	if err == nil {
		a.pdbPath = path
		a.account.Grant(regular.Stored(file, info.Size()))
	}
	return err
}

// findEmbedded takes the PDB inside the assembly at path, if there is such a file.
func (a *Assembly) findEmbedded(path string, guid []byte) error {
	file, info, err := regular.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	image, err := pefile.Open(file, info.Size())
	if err != nil {
		return nil
	}
	link, err := image.PortablePDB()
	if link.Embedded == nil {
		return nil
	}
	if err == nil && !bytes.HasPrefix(link.ID, guid) {
		err = errOtherBuild
	}
	if err == nil {
		a.account.Grant(int64(len(link.Embedded)))
		err = a.readEmbedded(link.Embedded, guid)
	}
	if a.pdb == nil {
		return fmt.Errorf("%s is not used: %w", path, err)
	}
	a.pdbPath = path
	a.reportPDB(err)
	return nil
}

// readEmbedded may both set the PDB and return an error.
func (a *Assembly) readEmbedded(stored, id []byte) error {
	data, broken := inflatePDB(stored, a.account)
	var err error
	a.pdb, err = parsePDB(data, id, a.account)
	return cmp.Or(broken, err)
}

func readImage(r io.ReaderAt, size int64) (*Assembly, pefile.PortablePDB, error) {
	var link pefile.PortablePDB
	image, err := pefile.Open(r, size)
	if errors.Is(err, pefile.ErrNotPE) {
		err = pefile.ErrNotManaged
	}
	if err != nil {
		return nil, link, err
	}
	data, err := image.Metadata()
	if err != nil {
		return nil, link, err
	}
	a := &Assembly{account: budget.Of(image)}
	a.names, err = parseMetadata(".NET metadata", data)
	if err != nil {
		return nil, link, err
	}
	if t := &a.names.tables[methodPtr]; t.rows > 0 {
		return nil, link, a.names.unsupported(t.offset, "a table of pointers to methods")
	}
	a.problems.Add(a.names.cut)
	link, err = image.PortablePDB()
	a.problems.Add(err)
	if link.Embedded != nil {
		a.problems.Add(a.readEmbedded(link.Embedded, link.ID))
	}
	return a, link, nil
}

func (a *Assembly) explainLackOfLines(link pefile.PortablePDB) {
	switch {
	case a.pdb != nil || len(a.problems.All()) > 0:
	case link.ID == nil:
		a.problems.Add(noPDB("there are no lines, since it was built without a Portable PDB"))
	default:
		a.problems.Add(noPDB(fmt.Sprintf("there are no lines, since %.200q was not found", baseName(link.Path))))
	}
}
