package regular

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Path is a file's name as seen from a root that it cannot leave, unless Root is "".
type Path struct{ Root, Name string }

// Within takes a path of ours, which may lie below the absolute folder root. It
// makes that absolute, since it may be used after a change of directory.
func Within(root, path string) Path {
	path = Absolute(path)
	if root != "" {
		if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
			return Path{Root: root, Name: string(filepath.Separator) + inside}
		}
	}
	return Path{Name: path}
}

// Absolute does not clean path: after a symbolic link, ".." is not what it seems.
func Absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	if dir, err := os.Getwd(); err == nil && filepath.VolumeName(dir) == "" {
		return dir + string(filepath.Separator) + path
	}
	if full, err := filepath.Abs(path); err == nil { // Windows cleans paths itself
		return full
	}
	return path
}

// String returns our own path to the file. It cleans the name first, so that
// ".." stays below the root.
func (p Path) String() string {
	if p.Root == "" {
		return p.Name
	}
	return filepath.Join(p.Root, filepath.Join(string(filepath.Separator), p.Name))
}

// Open is [OpenIn].
func (p Path) Open() (*os.File, fs.FileInfo, error) { return OpenIn(p.Root, p.Name) }

// Beside returns a path that counts from the folder of p.
func (p Path) Beside(elements ...string) Path {
	return Path{Root: p.Root, Name: filepath.Join(filepath.Dir(p.Name), filepath.Join(elements...))}
}

// Aliases returns the path that the symbolic links of p lead to, and p itself.
func (p Path) Aliases() []Path {
	if p.Name == "" {
		return nil
	}
	target, err := Resolve(p.Root, p.Name)
	if err != nil || target == p.Name {
		return []Path{p}
	}
	return []Path{{Root: p.Root, Name: target}, p}
}

// InBundle returns the path of a debug file in the .dSYM bundle p.
func (p Path) InBundle(name string) Path {
	return Path{Root: p.Root, Name: filepath.Join(p.Name, "Contents", "Resources", "DWARF", name)}
}

// Bundled returns the debug files in p, if it is a .dSYM bundle.
func (p Path) Bundled() (files []Path) {
	const maxFiles = 64 // as a rule there is one
	if p.Name == "" {
		return nil
	}
	folder, err := HostPath(p.Root, p.InBundle("").Name)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(folder) // the names that could be read are still worth a try
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && len(files) < maxFiles { // as .DS_Store is hidden
			files = append(files, p.InBundle(entry.Name()))
		}
	}
	return files
}

// Unchanged reports whether a and b are one file with the same contents.
func Unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
