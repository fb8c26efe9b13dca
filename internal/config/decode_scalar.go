package config

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
)

func (n Node) decodeScalar(target reflect.Value) error {
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(strings.ReplaceAll(n.Text(), " ", ""))
		if err != nil {
			return n.mismatch("a duration such as 30s, 10m or 2h")
		}
		target.SetInt(int64(duration))
	case target.Kind() == reflect.String:
		if !n.IsScalar() {
			return n.mismatch("text")
		}
		target.SetString(n.value.text)
	case target.Kind() == reflect.Bool:
		return n.decodeBool(target)
	case target.CanInt(), target.CanUint():
		return n.decodeWhole(target)
	case target.CanFloat():
		return n.decodeFloat(target)
	default:
		return n.unsupported(target)
	}
	return nil
}

func (n Node) decodeBool(target reflect.Value) error {
	switch strings.ToLower(n.Text()) {
	case "true", "yes", "on":
		target.SetBool(true)
	case "false", "no", "off":
		target.SetBool(false)
	default:
		return n.mismatch("true or false")
	}
	return nil
}

func (n Node) decodeWhole(target reflect.Value) error {
	if !n.IsScalar() {
		return n.mismatch("a whole number")
	}
	switch number := n.value.whole().(type) {
	case int:
		if target.CanInt() && !target.OverflowInt(int64(number)) {
			target.SetInt(int64(number))
			return nil
		}
		if target.CanUint() && number >= 0 && !target.OverflowUint(uint64(number)) {
			target.SetUint(uint64(number))
			return nil
		}
	case uint64:
		if target.CanUint() && !target.OverflowUint(number) {
			target.SetUint(number)
			return nil
		}
	case float64:
		if math.Abs(number) < exactInFloat {
			return n.mismatch("a whole number")
		}
	default:
		return n.mismatch("a whole number")
	}
	most := uint64(math.MaxUint64) >> (64 - target.Type().Bits())
	if target.CanUint() {
		return n.mismatch(fmt.Sprintf("a whole number from 0 to %d", most))
	}
	return n.mismatch(fmt.Sprintf("a whole number from -%d to %d", most/2+1, most/2))
}

func (n Node) decodeFloat(target reflect.Value) error {
	if !n.IsScalar() {
		return n.mismatch("a number")
	}
	var x float64
	switch number := n.value.typed().(type) {
	case int:
		x = float64(number)
	case uint64:
		x = float64(number)
	case float64:
		x = number
	default:
		return n.mismatch("a number")
	}
	if target.OverflowFloat(x) {
		return n.mismatch("a number within float32's range")
	}
	target.SetFloat(x)
	return nil
}
