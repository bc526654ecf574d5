package terraform

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	configFile = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)
	// localSource finds the modules that a module calls by a relative path.
	localSource    = regexp.MustCompile(`\bsource"?\s*[=:]\s*"(\.\.?/[^"]*)"`)
	preventDestroy = regexp.MustCompile(`(\bprevent_destroy"?\s*[=:]\s*)true\b`)
)

func configFiles(module fs.FS) (names []string) {
	entries, _ := fs.ReadDir(module, ".")
	for _, entry := range entries {
		if configFile.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// copyModule copies a module, and those that it calls by a relative path, to their
// own absolute paths below root, so that those paths still lead to them.
func copyModule(dir, root string) error {
	todo := []string{dir}
	for i := 0; i < len(todo); i++ {
		if err := copyFolder(todo[i], filepath.Join(root, todo[i])); err != nil {
			return err
		}
		for _, name := range configFiles(os.DirFS(todo[i])) {
			text, err := os.ReadFile(filepath.Join(todo[i], name))
			if err != nil {
				return err
			}
			for _, source := range localSource.FindAllSubmatch(text, -1) {
				called := filepath.Join(todo[i], string(source[1]))
				// What is no folder was a comment or another kind of source, or OpenTofu will report it.
				if info, err := os.Stat(called); err == nil && info.IsDir() && !slices.Contains(todo, called) {
					todo = append(todo, called)
				}
			}
		}
	}
	return nil
}

// copyFolder leaves out the user's state, which a destroy must never see.
func copyFolder(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		left := slices.Contains([]string{".terraform", ".git", "relapse-out"}, entry.Name()) || strings.Contains(entry.Name(), ".tfstate")
		switch {
		case entry.IsDir() && left:
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(target, 0o700)
		}
		info, err := os.Stat(source)
		if left || err != nil || !info.Mode().IsRegular() {
			return nil
		}
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return os.WriteFile(target, data, info.Mode().Perm()|0o600)
	})
}

// allowDestroy switches prevent_destroy off in every module below root, or nothing could be cleaned up.
func allowDestroy(root string) error {
	return filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !configFile.MatchString(file) {
			return err
		}
		text, err := os.ReadFile(file)
		if err != nil || !preventDestroy.Match(text) {
			return err
		}
		return os.WriteFile(file, preventDestroy.ReplaceAll(text, []byte("${1}false")), 0o600)
	})
}

// offerLocalProviders links the providers that conda-forge installs beside OpenTofu
// into the folder where OpenTofu looks before it downloads any.
func offerLocalProviders(tofu, module string) error {
	// The layout is HOST/NAMESPACE/NAME/VERSION/PLATFORM.
	plugins := filepath.Join(filepath.Dir(filepath.Dir(tofu)), "plugins")
	builds, _ := fs.Glob(os.DirFS(plugins), "*/*/*/*/*")
	for _, build := range builds {
		host, rest, _ := strings.Cut(build, "/")
		// A source that names no host means OpenTofu's own.
		for _, host := range slices.Compact([]string{host, "registry.opentofu.org"}) {
			link := filepath.Join(module, "terraform.d", "plugins", host, rest)
			if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
				return err
			}
			if err := os.Symlink(filepath.Join(plugins, build), link); err != nil && !os.IsExist(err) {
				return err
			}
		}
	}
	if len(builds) == 0 {
		return nil
	}
	// The lock file has the checksums of the publisher's builds, which these are not.
	return os.RemoveAll(filepath.Join(module, ".terraform.lock.hcl"))
}
