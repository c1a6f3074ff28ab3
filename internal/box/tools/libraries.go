package tools

import (
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// addLibraries adds a compiled program's loader and shared libraries. It reads the file, since
// ldd would run it. The inherited folders are those that the programs which load it search.
func (r *resolver) addLibraries(path string, inherited []string) error {
	// The system's programs have their libraries in the system, and Nix's in its store.
	if r.Image == nil && isSystems(path) || strings.HasPrefix(path, nixStore) {
		return nil
	}
	file, err := elf.Open(path)
	if err != nil {
		return nil // no compiled program
	}
	defer file.Close()
	if loader := loaderOf(file); filepath.IsAbs(loader) {
		if err := r.addAtOwnPath(path, loader); err != nil {
			return err
		}
	}
	inherited = slices.Concat(searchedBy(file, elf.DT_RPATH, path), inherited)
	fromVariable := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	folders := slices.Concat(inherited, fromVariable, searchedBy(file, elf.DT_RUNPATH, path))
	needed, _ := file.ImportedLibraries()
	for _, name := range needed {
		i := slices.IndexFunc(folders, func(folder string) bool { return filepath.IsAbs(folder) && r.has(folder, name) })
		if i < 0 || isSystems(folders[i]) && !isSystems(path) {
			if r.Image != nil && !r.imageHas(systemLibraryFolders(), name, true) {
				if err := r.lendLibrary(path, name); err != nil {
					return err
				}
			}
			continue
		}
		if slices.Contains(fromVariable, folders[i]) {
			r.addToVariable("LD_LIBRARY_PATH", folders[i])
		}
		if err := r.addLibrary(folders[i]+"/"+name, inherited); err != nil {
			return err
		}
	}
	return nil
}

// lendLibrary shows a library of the host's system that the image lacks, and so cannot be in the way of its own.
func (r *resolver) lendLibrary(program, name string) error {
	// The parts of the C library work only with the loader of their own release.
	const cLibrary = "libc libm libdl libpthread librt libutil libresolv"
	stem, _, _ := strings.Cut(name, ".")
	folders := systemLibraryFolders()
	i := slices.IndexFunc(folders, func(folder string) bool { return r.has(folder, name) })
	if i < 0 || isListed(stem, cLibrary) || strings.HasPrefix(name, "ld-") || strings.Contains(name, "/") {
		return r.errImageLacks(program, name)
	}
	real, err := r.locate(filepath.Join(folders[i], name))
	if err != nil {
		return err
	}
	r.links[lentDir+"/"+name] = hostDir + real
	r.addToVariable("LD_LIBRARY_PATH", lentDir)
	return r.addLibrary(real, nil)
}

func (r *resolver) addLibrary(path string, inherited []string) error {
	real, err := r.follow(path)
	if err != nil || !r.isNew("library", real) {
		return err
	}
	if prefix, inCellar := homebrewOf(real); inCellar {
		r.addHomebrew(prefix)
	}
	r.mount(real)
	return r.addLibraries(real, inherited)
}

func (r *resolver) addToVariable(name, folder string) {
	if _, set := r.env[name]; !set && r.Image != nil && name == "LD_LIBRARY_PATH" {
		r.env[name] = r.Image.LibraryPath
	}
	folders := filepath.SplitList(r.env[name])
	if !slices.Contains(folders, folder) {
		r.env[name] = strings.Join(append(folders, folder), ":")
	}
}

func loaderOf(file *elf.File) string {
	const longestPath = 4096
	for _, part := range file.Progs {
		if part.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(part.Open(), longestPath))
			return strings.TrimRight(string(name), "\x00")
		}
	}
	return ""
}

// searchedBy returns the folders that a file at path lists under a tag.
func searchedBy(file *elf.File, tag elf.DynTag, path string) []string {
	lists, _ := file.DynString(tag)
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path))
	return filepath.SplitList(origin.Replace(strings.Join(lists, ":")))
}

// systemLibraryFolders are where distributions keep libraries.
func systemLibraryFolders() []string {
	var folders []string
	for _, top := range []string{"/usr/lib", "/lib", "/usr/local/lib"} {
		folders = append(folders, top, top+"64", top+"/x86_64-linux-gnu", top+"/aarch64-linux-gnu")
	}
	return folders
}
