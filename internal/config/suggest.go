package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// unknown explains a setting that the table of type in does not have.
func (d *decoder) unknown(name string, in reflect.Type) error {
	names := slices.Sorted(maps.Keys(fieldsOf(in)))
	var homes []string // the kinds of table that do have it
	for _, protocol := range d.protocols {
		if in == d.top {
			names = append(names, protocol.Name)
		}
		if _, has := fieldsOf(reflect.TypeOf(protocol.NewTable()).Elem())[name]; has {
			homes = append(homes, "[["+protocol.Name+"]]")
		}
	}
	var fix string
	if _, atTop := fieldsOf(d.top)[name]; atTop {
		fix = "it belongs at the top of the file, above the first table"
	} else if len(homes) > 0 {
		fix = "it belongs in a table of " + strings.Join(homes, " or ")
	} else if nearest := nearest(name, names); nearest != "" {
		fix = fmt.Sprintf("did you mean %q?", nearest)
	} else {
		fix = "remove it, or use one of " + strings.Join(names, ", ")
	}
	return fmt.Errorf("unknown setting %q; %s", name, fix)
}

// nearest returns the name of which typed is likely a misspelling, or "".
func nearest(typed string, names []string) string {
	typed = strings.ToLower(typed[:min(len(typed), 64)])
	best, bestDistance := "", max(2, len(typed)/3)+1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(typed, name); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}
