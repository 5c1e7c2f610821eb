package admission

import (
	"fmt"
	"strings"
)

// sameBut is true if two maps differ at most in some keys.
func sameBut(a, b string, keys ...string) string {
	return fmt.Sprintf("%[1]s.all(k, k in %[3]s || %[1]s[?k] == %[2]s[?k]) && %[2]s.all(k, k in %[3]s || k in %[1]s)", a, b, list(keys))
}

// sameButAt is true if two values differ at most at the end of a path. A step is "*" for
// the items of a list, or keys with spaces between them: the path goes on at the first,
// and the others may differ too.
func sameButAt(a, b string, path ...string) string {
	keys := strings.Fields(path[0])
	if len(path) == 1 {
		return sameBut(a, b, keys...)
	}
	x, y := fmt.Sprint("x", len(path)), fmt.Sprint("y", len(path))
	rest := sameButAt(x, y, path[1:]...)
	if path[0] == "*" {
		return fmt.Sprintf("size(%[1]s) == size(%[2]s) && %[1]s.all(%[3]s, %[2]s.exists(%[4]s,\n%[5]s))", a, b, x, y, rest)
	}
	return fmt.Sprintf("%[1]s\n&& [dyn(%[2]s[?%[4]s].orValue(dyn({})))].all(%[5]s, [dyn(%[3]s[?%[4]s].orValue(dyn({})))].all(%[6]s,\n%[7]s))",
		sameBut(a, b, keys...), a, b, text(keys[0]), x, y, rest)
}

// includes is true if the fieldsV1 whole has every field of part. Below a depth that no
// built-in kind reaches, the two must be equal.
func includes(whole, part string) string {
	const depth = 14
	var level func(whole, part string, n int) string
	level = func(whole, part string, n int) string {
		if n == depth {
			return whole + " == " + part
		}
		w, p, k := fmt.Sprint("w", n), fmt.Sprint("p", n), fmt.Sprint("k", n)
		// A field with no children is {}. With children, it is itself a member only if it has the key ".".
		return fmt.Sprintf("%[1]s == %[2]s || (size(%[2]s) == 0 ? '.' in %[1]s : %[2]s.all(%[5]s, %[5]s in %[1]s ?\n"+
			"[%[1]s[%[5]s]].all(%[3]s, [%[2]s[%[5]s]].all(%[4]s, %[6]s)) : false))", whole, part, w, p, k, level(w, p, n+1))
	}
	return "(" + level(whole, part, 0) + ")"
}

// sameValues is true if a request changes no value of the fields that an entry has lost.
// before is the entry's fieldsV1, and after is an optional one. The comparison is
// cautious: below its depth, and in a list, any change counts.
func sameValues(before, after string) string {
	const depth = 6
	var level func(before, after, was, is string, n int) string
	level = func(before, after, was, is string, n int) string {
		same := fmt.Sprintf("%s == optional.of(%s) || %s == %s", after, before, was, is)
		if n == depth {
			return same
		}
		k := fmt.Sprint("k", n)
		field := "[?" + k + ".substring(2)]"
		return fmt.Sprintf("%[1]s\n|| size(%[2]s) > 0 && %[2]s.all(%[3]s, %[3]s == '.' || %[3]s.startsWith('f:') && (%[4]s))",
			same, before, k, level(before+"["+k+"]", after+"[?"+k+"]", was+field, is+field, n+1))
	}
	return "(" + level(before, after, "optional.of(dyn(oldObject))", "optional.of(dyn(object))", 0) + ")"
}
