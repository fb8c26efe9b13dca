// Command gen writes the assembly of package simd, and the Go that declares it, into the working
// directory. It imports that package for its constants and layouts, so run it with the noasm tag.
package main

import (
	"fmt"
	"go/format"
	"go/types"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
)

// generator writes the loops for one width of vector.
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

func main() {
	for _, g := range []*generator{
		{suffix: "AVX2", lanes: 8, panelVectors: 2},
		{suffix: "AVX512", lanes: 16, panelVectors: 4},
	} {
		g.Context = build.NewContext()
		g.ConstraintExpr("!noasm")
		g.tiles()
		g.packPanels()
		g.dots()
		g.pointwise()
		g.activations()
		g.reductions()
		g.softmax()
		g.norm()
		g.adamW()
		g.peak()
		if !g.wide() { // Wider vectors would not speed these up: they wait for memory.
			g.packStrips()
			g.transpose()
			g.fixed()
			g.conversions()
		}
		if !g.wide() {
			g.multiplySparse()
		}
		g.constantTable()
		if err := g.write(); err != nil {
			log.Fatalf("%s: %v", g.suffix, err)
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

func (g *generator) begin(name, signature string) string {
	// Signatures only point to these types, so their names are enough.
	pkg := types.NewPackage("simd", "simd")
	for _, pointee := range []string{"Product", "AdamStep"} {
		typeName := types.NewTypeName(0, pkg, pointee, nil)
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

var needsAVX512 = regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b|AVX512`)

func (g *generator) write() error {
	file, err := g.Result()
	if err != nil {
		return err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return err
	}
	config := printer.Config{Name: "gen", Pkg: "simd"}
	assembly, err := printer.NewGoAsm(config).Print(file)
	if err != nil {
		return err
	}
	// avo hands out the upper sixteen registers without asking whether the processor has them.
	if found := needsAVX512.Find(assembly); found != nil && !g.wide() {
		return fmt.Errorf("the code uses %s: keep fewer vectors alive, or choose another instruction", found)
	}
	stubs, err := printer.NewStubs(config).Print(file)
	if err != nil {
		return err
	}
	base := strings.ToLower(g.suffix)
	stubs, err = format.Source(fmt.Appendf(stubs, "\nfunc (a *assembly) use%s() {\na.Name, a.Panel, a.lanes = %q, %d, %d\n%s\n}\n",
		g.suffix, base, g.panelVectors*g.lanes, g.lanes, strings.Join(g.fields, "\n")))
	if err != nil {
		return err
	}
	if err := os.WriteFile(base+"_amd64.s", assembly, 0o644); err != nil {
		return err
	}
	return os.WriteFile(base+"_amd64.go", stubs, 0o644)
}
