package nvidia

import (
	"debug/elf"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gopipe/gopipe/internal/testenv"
)

var libraries = map[*library]string{
	driver: "targets/*/lib/stubs/libcuda.so", cublas: "lib/libcublas.so", nccl: "lib/libnccl.so", nvrtc: "lib/libnvrtc.so",
}

func forEachRelease(t *testing.T, test func(t *testing.T, toolkit string, version int)) {
	for variable, version := range map[string]int{"GOPIPE_CUDA_12": 12090, "GOPIPE_CUDA_13": 13000} {
		t.Run(CUDAVersion(version), func(t *testing.T) { test(t, testenv.Require(t, variable), version) })
	}
}

func find(t *testing.T, toolkit, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(toolkit, pattern))
	if len(found) != 1 {
		t.Fatalf("%s has %d matches of %s", toolkit, len(found), pattern)
	}
	return found[0]
}

const preamble = `
#include <cuda.h>
#include <cublas_v2.h>
#include <nccl.h>
#include <nvrtc.h>
#include <cstddef>
#include <string_view>
#include <type_traits>
#define QUOTED(name) #name
#define EXPANDED(name) std::string_view(QUOTED(name))
// Of an overloaded function, this picks the form with the given type, if it has one.
template <class F> constexpr bool has_type(F*) { return true; }
template <class... A> constexpr bool in_integer_registers = ((std::is_integral_v<A> || std::is_enum_v<A> || std::is_pointer_v<A>) && ...);
`

// compileClaims has g++ check C++ expressions against the headers, and returns its complaints.
func compileClaims(t *testing.T, toolkit string, claims []string) string {
	t.Helper()
	source := preamble
	for _, claim := range claims {
		source += fmt.Sprintf("static_assert(%s, %q);\n", claim, claim)
	}
	compiler := exec.Command("g++", "-std=c++17", "-fsyntax-only", "-w", "-I"+find(t, toolkit, "targets/*/include"), "-I"+filepath.Join(toolkit, "include"), "-xc++", "-")
	compiler.Stdin = strings.NewReader(source)
	if output, err := compiler.CombinedOutput(); err != nil {
		return fmt.Sprintf("%v\n%s", err, output)
	}
	return ""
}

func functionClaims(f *function) []string {
	parameters := strings.Join(f.parameters, ", ")
	claims := []string{
		// A name that the headers replace is an old entry point with another signature.
		fmt.Sprintf("EXPANDED(%s) == %q", f.name, f.name),
		fmt.Sprintf("has_type<%s(%s)>(%s)", f.result, parameters, f.name),
	}
	if f.older != "" {
		claims = append(claims, fmt.Sprintf("has_type<%s(%s)>(%s)", f.result, parameters, f.older))
	}
	if f != ncclCommInitRankConfig {
		claims = append(claims, fmt.Sprintf("in_integer_registers<%s>", parameters))
	}
	return claims
}

func constantClaims(t *testing.T) (claims []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "constants.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	checked, err := new(types.Config).Check("nvidia", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			value, _ := constant.Int64Val(checked.Scope().Lookup(spec.Names[0].Name).(*types.Const).Val())
			expression := strings.TrimSpace(spec.Comment.Text())
			claim := fmt.Sprintf("(long long)(%s) == %dll", expression, value)
			if expression == "NCCL_API_MAGIC" {
				claim = fmt.Sprintf("ncclConfig_t(NCCL_CONFIG_INITIALIZER).magic == %du", value)
			}
			claims = append(claims, claim)
		}
	}
	return claims
}

func layoutClaims() []string {
	config := reflect.TypeFor[ncclConfig]()
	claims := []string{
		fmt.Sprintf("sizeof(ncclUniqueId) == %d && alignof(ncclUniqueId) == %d", reflect.TypeFor[CommID]().Size(), reflect.TypeFor[CommID]().Align()),
		fmt.Sprintf("offsetof(ncclConfig_t, commName) == %d", config.Size()),
		"sizeof(CUdevice) == 4 && sizeof(CUdeviceptr) == 8 && sizeof(size_t) == 8 && sizeof(CUjit_option) == 4",
		"sizeof(CUresult) == 4 && sizeof(cublasStatus_t) == 4 && sizeof(ncclResult_t) == 4 && sizeof(nvrtcResult) == 4",
		"CUDA_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0 && ncclSuccess == 0 && NVRTC_SUCCESS == 0",
		"std::is_same_v<cudaStream_t, CUstream>",
	}
	for field := range config.Fields() {
		if field.Name != "_" {
			claims = append(claims, fmt.Sprintf("offsetof(ncclConfig_t, %s) == %d && sizeof(ncclConfig_t::%[1]s) == %[3]d", field.Name, field.Offset, field.Type.Size()))
		}
	}
	return claims
}

func TestDeclarationsAgreeWithTheHeaders(t *testing.T) {
	forEachRelease(t, func(t *testing.T, toolkit string, version int) {
		claims := slices.Concat(constantClaims(t), layoutClaims(), []string{fmt.Sprint("CUDA_VERSION == ", version)})
		for l := range libraries {
			for _, f := range l.functions {
				claims = append(claims, functionClaims(f)...)
			}
		}
		if complaints := compileClaims(t, toolkit, claims); complaints != "" {
			t.Fatal(complaints)
		}
		t.Logf("%d claims hold", len(claims))
	})
}

func TestWrongDeclarationsAreCaught(t *testing.T) {
	toolkit := testenv.Require(t, "GOPIPE_CUDA_12")
	wrong := []string{
		functionClaims(&function{name: "cuMemAlloc"})[0],
		functionClaims(&function{name: "cuMemAlloc_v2", result: "CUresult", parameters: []string{"CUdeviceptr*", "unsigned"}})[1],
		functionClaims(&function{name: "scale", parameters: []string{"float"}})[2],
	}
	for _, claim := range wrong {
		if compileClaims(t, toolkit, []string{claim}) == "" {
			t.Errorf("%s passes", claim)
		}
	}
}

func TestLibrariesExportEveryFunction(t *testing.T) {
	forEachRelease(t, func(t *testing.T, toolkit string, _ int) {
		for l, pattern := range libraries {
			file, err := elf.Open(find(t, toolkit, pattern))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			symbols, err := file.DynamicSymbols()
			if err != nil {
				t.Fatal(err)
			}
			exported := map[string]bool{"": true}
			for _, symbol := range symbols {
				exported[symbol.Name] = symbol.Section != elf.SHN_UNDEF
			}
			for _, f := range l.functions {
				if !exported[f.name] || !exported[f.older] {
					t.Errorf("%s lacks %s %s", pattern, f.name, f.older)
				}
			}
		}
	})
}

// The real libraries answer a few calls without a GPU. Each release needs a process of its own.
func TestRealLibrariesLoadAndAnswer(t *testing.T) {
	forEachRelease(t, func(t *testing.T, toolkit string, version int) {
		if os.Getenv(nccl.variable) != find(t, toolkit, libraries[nccl]) {
			child := exec.Command(os.Args[0], "-test.run="+t.Name(), "-test.v")
			child.Env = os.Environ()
			for l, pattern := range libraries {
				child.Env = append(child.Env, l.variable+"="+find(t, toolkit, pattern))
			}
			if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
				t.Fatalf("%v\n%s", err, output)
			}
			return
		}
		if _, err := LoadDriver(); err == nil || !strings.Contains(err.Error(), "does not start") || !strings.Contains(err.Error(), "CUDA error 34") {
			t.Errorf("the toolkit's stub of the driver gives %v", err)
		}
		blas, err := loadBLAS(version)
		if err != nil {
			t.Fatal(err)
		}
		if text := blasResult(cublasCreate, blasAllocFailed).Error(); !strings.Contains(text, "allocation failed") {
			t.Errorf("cuBLAS words a status as %q", text)
		}
		loaded, err := LoadNCCL()
		versions := []string{fmt.Sprint("NCCL_VERSION_CODE == ", loaded.Version), fmt.Sprint("CUBLAS_VERSION == ", blas.Version)}
		if complaints := compileClaims(t, toolkit, versions); err != nil || complaints != "" {
			t.Errorf("%v %s", err, complaints)
		}
		if text := ncclResult(ncclAllReduce, 6).Error(); !strings.Contains(text, "remote process exited") {
			t.Errorf("NCCL words a status as %q", text)
		}
		if loaded, err := LoadNVRTC(); err != nil || loaded.Version != version {
			t.Errorf("NVRTC: %+v, %v", loaded, err)
		}
		if ptx, err := Compile("k.cu", `extern "C" __global__ void NAME() {}`, "-DNAME=given"); err != nil || !strings.Contains(ptx, ".entry given(") {
			t.Errorf("%v\n%s", err, ptx)
		}
	})
}
