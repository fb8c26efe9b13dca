// Command gen writes the assembly of package simd, and the Go that declares it, into the working
// directory. It imports that package for its constants and layouts, so run it with the noasm tag.
package main

import (
	"fmt"
	"go/types"
	"log"
	"regexp"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
)

// generator writes the loops for one width of vector.
// No type embeds it: each would be compiled with its own copy of thousands of instruction methods.
type generator struct {
	*build.Context
	// suffix ends the name of each function.
	suffix string
	// lanes is the number of float32 in a vector, and panelVectors the width of a full tile.
	lanes, panelVectors int

	constants []uint32
	labels    int
	// fields are the assignments that fill an assembly struct.
	fields []string
}

func (g *generator) wide() bool { return g.lanes == 16 }

// families holds what writes each family of loops, by the name of its files.
var families = map[string]func(*generator){
	"matrix": func(g *generator) {
		g.tiles(false)
		g.packPanels()
		g.dots()
		g.peak()
		if g.wide() {
			g.transposeLines()
		} else {
			g.packStrips()
			g.transpose()
		}
	},
	"pointwise": func(g *generator) {
		g.pointwise()
		g.activations()
	},
	"reduce": func(g *generator) {
		g.reductions()
		g.softmax()
		g.norm()
	},
	"convert": func(g *generator) {
		if !g.wide() {
			g.fixed()
			g.conversions()
		}
	},
}

func main() {
	for name, emit := range families {
		if err := writeFamily(name, emit); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

// function begins the function that fills the named field of an assembly struct.
func (g *generator) function(field, signature string) {
	name := strings.ToLower(field[:1]) + field[1:]
	g.assign(field, g.begin(name, signature))
}

func (g *generator) assign(field, function string) {
	g.fields = append(g.fields, fmt.Sprintf("a.%s = %s", field, function))
}

var pointees = regexp.MustCompile(`\*([A-Z]\w*)`)

func (g *generator) begin(name, signature string) string {
	// Signatures only point to these types, so their names are enough.
	pkg := types.NewPackage("simd", "simd")
	for _, pointee := range pointees.FindAllStringSubmatch(signature, -1) {
		typeName := types.NewTypeName(0, pkg, pointee[1], nil)
		types.NewNamed(typeName, types.NewStruct(nil, nil), nil)
		pkg.Scope().Insert(typeName)
	}
	parsed, err := gotypes.ParseSignatureInPackage(pkg, "func"+signature)
	if err != nil {
		log.Fatalf("%s: %v", name, err)
	}
	g.Function(name + g.suffix)
	g.Attributes(attr.NOSPLIT)
	g.Signature(parsed)
	if strings.ContainsAny(signature, "[*") {
		g.Pragma("noescape")
	}
	g.labels = 0
	return name + g.suffix
}

func (g *generator) end() {
	g.VZEROUPPER()
	g.RET()
}

func (g *generator) newLabel(name string) operand.LabelRef {
	g.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", name, g.labels))
}
