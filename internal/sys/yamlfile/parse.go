package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"paddock/internal/sys/filetree"
)

// Limits on one file.
const (
	MaxBytes  = 256 << 10
	MaxDepth  = 64
	MaxKeys   = 10_000
	MaxValues = 100_000 // with aliases expanded
)

// Aliases says whether a file may use them.
type Aliases bool

const (
	AllowAliases  Aliases = true
	RefuseAliases Aliases = false
)

// Read parses the file at path. A missing one gives an fs.ErrNotExist.
func Read(path string, aliases Aliases) (*Node, error) {
	data, err := filetree.ReadRegular(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, aliases)
}

// Parse parses one YAML document; name is how errors refer to it.
func Parse(name string, data []byte, aliases Aliases) (*Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", name, MaxBytes>>10)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	tree := builder{file: name, aliases: aliases, anchors: map[string]*Node{}}
	if i := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 }); i >= 0 {
		return nil, tree.at(1 + strings.Count(text[:i], "\n")).Errorf("this is not UTF-8 text: save the file as UTF-8")
	}
	tokens := lexer.Tokenize(text)
	if err := tree.checkLimits(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	var syntax yaml.Error
	if errors.As(err, &syntax) && syntax.GetToken() != nil {
		line := syntax.GetToken().Position.Line
		return nil, tree.at(line).Errorf("not valid YAML: %s%s", syntax.GetMessage(), InvisibleCause(text, line))
	} else if err != nil {
		return nil, fmt.Errorf("%s: not valid YAML: %w", name, err)
	}
	return tree.document(file)
}

// InvisibleCause points out what an editor does not show, on the line of a
// syntax error or the one before it.
func InvisibleCause(text string, line int) string {
	number := 0
	for content := range strings.Lines(text) {
		if number++; number < line-1 || number > line {
			continue
		}
		if strings.HasPrefix(strings.TrimLeft(content, " "), "\t") {
			return fmt.Sprintf("; line %d is indented with a tab: use spaces", number)
		} else if strings.ContainsRune(content, '\u00a0') {
			return fmt.Sprintf("; line %d has a no-break space: type an ordinary one", number)
		}
	}
	return ""
}

// checkLimits runs before the parser, whose time grows with the square of the
// depth and of a mapping's size.
func (b builder) checkLimits(tokens token.Tokens) error {
	flow, compact, keys := 0, 0, 0
	for _, t := range tokens {
		if t.Prev != nil && t.Prev.Position.Line != t.Position.Line {
			compact = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow--
		case token.SequenceEntryType, token.MappingKeyType:
			compact++
		case token.MappingValueType:
			keys++
		}
		if flow+compact > MaxDepth {
			return b.tooDeep(t.Position.Line)
		} else if keys > MaxKeys {
			return b.at(t.Position.Line).Errorf("the file has more than the limit of %d keys", MaxKeys)
		}
	}
	return nil
}

func (b builder) tooDeep(line int) error {
	return b.at(line).Errorf("nested deeper than the limit of %d levels", MaxDepth)
}
