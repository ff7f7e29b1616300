package casefmt

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

func isHub(path string) bool {
	return isFolder(filepath.Join(path, "model-output")) || isFolder(filepath.Join(path, "hub-config"))
}

// parts lists the files of a folder that holds one table.
func (s *tableSource) parts() []sourceFile {
	files := s.partitions(s.path)
	if len(files) == 0 && !s.failed() {
		s.report(invalid.New("this folder has no tables and no model-output folder",
			"name a table, a folder of its parts, or the top folder of a hubverse hub"))
	}
	s.reading = append(s.reading, wording.Count(len(files), "file")+": the parts of one table")
	return files
}

// partitions lists the tables at or below a path. The folders of a Hive partition, such as
// target=wk%20inc%20flu%20hosp, are read as columns.
func (s *tableSource) partitions(top string) (files []sourceFile) {
	for _, path := range s.tableFiles(top) {
		file := sourceFile{path: path}
		folders, _ := filepath.Rel(s.path, filepath.Dir(path))
		for folder := range strings.SplitSeq(filepath.ToSlash(folders), "/") {
			name, value, found := strings.Cut(folder, "=")
			if plain, err := url.PathUnescape(value); value == "__HIVE_DEFAULT_PARTITION__" {
				value = ""
			} else if err == nil {
				value = plain
			}
			if found {
				file.names, file.values = append(file.names, name), append(file.values, value)
			}
		}
		files = append(files, file)
	}
	return files
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// tableFiles lists the tables at or below path. Documents are named in a warning, and any other file is a problem.
func (s *tableSource) tableFiles(path string) (files []string) {
	if isFolder(path) {
		path += string(filepath.Separator) // which follows a link
	}
	err := filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name, extension := entry.Name(), strings.ToLower(filepath.Ext(file))
		// Spark and Hive keep their marks, checksums and unfinished parts under such names.
		isHidden := file != path && (name[0] == '.' || name[0] == '_' && !strings.Contains(name, "="))
		switch {
		case name == "_delta_log", name == ".hoodie", strings.HasSuffix(name, ".metadata.json"):
			return invalid.New("this is a Delta, Hudi or Iceberg table, whose files may hold deleted rows", "export its current rows")
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case isHidden || entry.IsDir():
		case slices.Contains([]string{".csv", ".tsv", ".gz", ".parquet", ".parq", ".pq"}, extension), isParquet(file):
			files = append(files, file)
		case name == "config.json" || isDocument(entry):
			s.warn(skippedTable, file)
		default:
			s.failIn(file, 0, "", "", unreadPart("CSV or Parquet, named .csv, .tsv, .gz or .parquet"))
		}
		return nil
	})
	if err != nil {
		s.report(err)
	}
	return files
}
