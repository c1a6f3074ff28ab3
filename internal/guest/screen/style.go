package screen

import "strconv"

// A colour is zero for the terminal's own, and else a kind plus a value.
type colour uint32

const (
	basicColour   colour = 1 << 24 // one of the first 16, by its short code
	paletteColour colour = 2 << 24
	directColour  colour = 3 << 24 // red, green and blue
	colourValue   colour = 1<<24 - 1
)

type style struct {
	foreground, background, underlineColour colour
	// attributes has bit N set for the code N, from bold (1) to struck out (9).
	attributes uint16
	underline  uint8 // single, double, curly, dotted or dashed
	overline   bool
	// link is the parameters and the address of an OSC 8.
	link string
}

// apply carries out the sequence that ends in m.
func (p *style) apply(f *function) {
	for i := 0; i < max(f.count, 1); i++ {
		code, parts := f.values[i], f.partsAfter(i)
		i += len(parts)
		switch {
		case code == 0:
			*p = style{link: p.link}
		case code == 4 && len(parts) > 0:
			p.underline = uint8(min(parts[0], 5))
		case code == 4:
			p.underline = 1
		case code <= 9:
			p.attributes |= 1 << code
		case code == 21:
			p.underline = 2
		case code == 22:
			p.attributes &^= 1<<1 | 1<<2
		case code == 24:
			p.underline = 0
		case code == 25:
			p.attributes &^= 1<<5 | 1<<6
		case code >= 23 && code <= 29:
			p.attributes &^= 1 << (code - 20)
		case code == 53 || code == 55:
			p.overline = code == 53
		case code == 38 || code == 48 || code == 58:
			chosen, _ := readColour(parts)
			if len(parts) == 0 {
				var length int
				chosen, length = readColour(f.values[i+1 : min(i+5, f.count)])
				i += length
			}
			*p.colourFor(code) = chosen
		case code == 39 || code == 49 || code == 59:
			*p.colourFor(code) = 0
		case code >= 30 && code <= 47:
			*p.colourFor(code) = basicColour + colour(code%10)
		case code >= 90 && code <= 107 && code%10 < 8:
			*p.colourFor(code - 60) = basicColour + colour(code%10+8)
		}
	}
}

func (p *style) colourFor(code int) *colour {
	switch code / 10 {
	case 3:
		return &p.foreground
	case 4:
		return &p.background
	}
	return &p.underlineColour
}

// readColour takes what follows 38, 48 or 58, and also says how many values belong to the colour.
func readColour(values []int) (colour, int) {
	switch {
	case len(values) >= 2 && values[0] == 5:
		return paletteColour + colour(uint8(values[1])), 2
	case len(values) >= 4 && values[0] == 2:
		rgb := values[min(len(values), 5)-3:] // the form with colons may name a colour space first
		return directColour + colour(uint8(rgb[0]))<<16 + colour(uint8(rgb[1]))<<8 + colour(uint8(rgb[2])), 4
	}
	return 0, len(values)
}

// appendChange adds the sequences that change a terminal's pen from one style to another.
func appendChange(out []byte, from, to style) []byte {
	if from.link == "" && to == (style{}) && from != to {
		return append(out, "\x1b[0m"...)
	}
	if from.link != to.link {
		link := to.link
		if link == "" {
			link = ";"
		}
		out = append(out, "\x1b]8;"+link+terminator...)
	}
	from.link = to.link
	if from == to {
		return out
	}
	out = append(out, "\x1b["...)
	out = to.appendCodes(out)
	return append(out, 'm')
}

func (p style) appendCodes(out []byte) []byte {
	out = append(out, '0')
	for code := 1; p.attributes>>code != 0; code++ {
		if p.attributes&(1<<code) != 0 {
			out = appendCode(out, code)
		}
	}
	if p.underline > 0 {
		out = appendCode(out, 4)
	}
	if p.underline > 1 {
		out = append(out, ':', '0'+p.underline)
	}
	if p.overline {
		out = appendCode(out, 53)
	}
	out = p.foreground.appendCodes(out, 30)
	out = p.background.appendCodes(out, 40)
	return p.underlineColour.appendCodes(out, 50)
}

func (c colour) appendCodes(out []byte, base int) []byte {
	value := int(c & colourValue)
	switch c &^ colourValue {
	case basicColour:
		return appendCode(out, base+value%8+value/8*60)
	case paletteColour:
		return appendCode(out, base+8, 5, value)
	case directColour:
		return appendCode(out, base+8, 2, value>>16, value>>8&0xff, value&0xff)
	}
	return out
}

func appendCode(out []byte, numbers ...int) []byte {
	for _, number := range numbers {
		out = append(out, ';')
		out = strconv.AppendInt(out, int64(number), 10)
	}
	return out
}
