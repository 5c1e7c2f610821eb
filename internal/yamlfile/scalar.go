package yamlfile

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// kubectl reads YAML 1.1, writes it as JSON and reads that. This file gives each
// scalar the meaning that it has at the end of that road, without travelling it.
// FuzzParse holds the two together.

// mayResolve is a quick test that is false for most strings.
func mayResolve(text string) bool {
	if text == "" {
		return true
	}
	switch first := text[0]; {
	case first >= '0' && first <= '9', first == '+', first == '-', first == '.':
		return true
	case len(text) <= len("false"):
		_, isWord := resolveWord(text)
		return isWord
	}
	return false
}

func resolveWord(text string) (any, bool) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, true
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true, true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false, true
	case ".nan", ".NaN", ".NAN":
		return math.NaN(), true
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1), true
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1), true
	}
	return nil, false
}

var decimal = regexp.MustCompile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`)

// resolvePlain returns nil, a bool, an int64, a uint64, a float64 or the text. A date
// stays text.
func resolvePlain(text string) any {
	if value, isWord := resolveWord(text); isWord {
		return value
	}
	if !mayResolve(text) {
		return text
	}
	if text[0] == '.' {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if number, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return number
	}
	if number, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return number
	}
	if number, err := strconv.ParseFloat(digits, 64); err == nil && decimal.MatchString(digits) {
		return number
	}
	// kubectl also takes a sign after the prefix, as in 0b-1.
	if signed, isBinary := strings.CutPrefix(digits, "0b"); isBinary {
		if number, err := strconv.ParseInt(signed, 2, 64); err == nil {
			return number
		}
	}
	return text
}

// resolveTagged reports false if the text does not fit its tag. Unknown tags give text.
func resolveTagged(tag, text string) (any, bool) {
	switch tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(text)
		// As in JSON, each byte that is not UTF-8 becomes U+FFFD.
		return string([]rune(string(data))), err == nil
	case "!!timestamp":
		return text, (&yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text}).Decode(new(time.Time)) == nil
	case "!!null", "!!bool", "!!int", "!!float":
	default:
		return text, true
	}
	switch value := resolvePlain(text).(type) {
	case nil:
		return nil, tag == "!!null"
	case bool:
		return value, tag == "!!bool"
	case int64:
		if tag == "!!float" {
			return float64(value), true
		}
		return value, tag == "!!int"
	case uint64:
		return value, tag == "!!int" || tag == "!!float"
	case float64:
		return value, tag == "!!float"
	}
	return nil, false
}

// jsonValue makes an int64 of every whole number that fits one, and a float64 of the
// rest. It reports false for a number that JSON lacks.
func jsonValue(value any) (any, bool) {
	switch number := value.(type) {
	case uint64:
		return float64(number), true
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, false
		}
		if whole, err := strconv.ParseInt(strconv.FormatFloat(number, 'f', -1, 64), 10, 64); err == nil {
			return whole, true
		}
	}
	return value, true
}

// keyText spells a key that is not a string as kubectl does, so "on" becomes "true".
func keyText(key any) (string, bool) {
	switch key := key.(type) {
	case string:
		return key, true
	case bool:
		return strconv.FormatBool(key), true
	case int64:
		return strconv.FormatInt(key, 10), true
	case float64:
		return floatWords.Replace(strconv.FormatFloat(key, 'g', -1, 32)), true
	}
	return "", false
}

var floatWords = strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan")
