package helper

import (
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"
	"unicode/utf16"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"

	"paddock/internal/front/web/colour"
)

// highlight does colour.Job.
func highlight(in io.Reader, out io.Writer) error {
	var texts []colour.Text
	if err := json.NewDecoder(in).Decode(&texts); err != nil {
		return fmt.Errorf("read the texts to highlight: %w", err)
	}
	// Matching a name takes longer than lexing a short file, and most names come twice.
	byName := map[string]chroma.Lexer{}
	coloured := make([]colour.Lines, len(texts))
	for i, text := range texts {
		name := path.Base(text.Name)
		if _, isMatched := byName[name]; !isMatched {
			byName[name] = lexers.Match(name)
		}
		lexer := byName[name]
		if lexer == nil && strings.HasPrefix(text.Content, "#!") {
			lexer = lexers.Analyse(text.Content)
		}
		if lexer != nil {
			coloured[i] = runsOf(lexer, text.Content)
		}
	}
	return json.NewEncoder(out).Encode(coloured)
}

// runsOf gives nothing for a text that the lexer fails on.
func runsOf(lexer chroma.Lexer, content string) colour.Lines {
	tokens, err := chroma.Coalesce(lexer).Tokenise(&chroma.TokeniseOptions{State: "root"}, content)
	if err != nil {
		return nil
	}
	lines, column := colour.Lines{{}}, 0
	for token := tokens(); token != chroma.EOF; token = tokens() {
		class := classOf(token.Type)
		for piece := range strings.Lines(token.Value) {
			text, endsLine := strings.CutSuffix(piece, "\n")
			width := len(utf16.Encode([]rune(text)))
			if last := len(lines) - 1; class != "" && width > 0 {
				lines[last] = append(lines[last], colour.Run{From: column, To: column + width, Class: class})
			}
			column += width
			if endsLine {
				lines, column = append(lines, []colour.Run{}), 0
			}
		}
	}
	return lines
}

// classOf sorts chroma's many kinds of token into the few that the page has colours for.
func classOf(kind chroma.TokenType) string {
	switch {
	case kind == chroma.KeywordType, kind == chroma.NameClass, kind == chroma.NameTag, kind == chroma.GenericHeading, kind == chroma.GenericSubheading:
		return "type"
	case kind.InCategory(chroma.Keyword), kind == chroma.OperatorWord, kind.InSubCategory(chroma.CommentPreproc):
		return "keyword"
	case kind.InCategory(chroma.Comment):
		return "remark"
	case kind.InSubCategory(chroma.LiteralString):
		return "string"
	case kind.InSubCategory(chroma.LiteralNumber), kind == chroma.NameConstant, kind == chroma.NameBuiltin, kind == chroma.NameAttribute:
		return "constant"
	case kind == chroma.NameFunction, kind == chroma.NameDecorator:
		return "function"
	}
	return ""
}
