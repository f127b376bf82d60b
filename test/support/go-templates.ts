export const DATA = {
  name: 'My_App',
  count: 3,
  empty: '',
  list: ['a', 'b', 'c'],
  map: { z: 1, a: 'x', inner: { deep: true } },
  changes: [
    { Image: 'team/api', OldTag: '1.0', NewTag: '1.1' },
    { Image: 'web', OldTag: '2', NewTag: '3' },
  ],
};

/** Templates and what Go prints for them with DATA. A test on real components holds them against Helm's engine. */
export const RENDERINGS = [
  ['{{.name}} {{ .map.inner.deep }} {{ $.count }} {{ (.map).a }}', 'My_App true 3 x'],
  ['{{ .list }} {{ .map }}', '[a b c] map[a:x inner:map[deep:true] z:1]'],
  ['a \n {{- .count -}} \n b {{-3}} {{- /* }} note */ -}} c{{/* x */}}', 'a3b -3c'],
  [
    "{{ range .changes -}}\n{{ .Image }} '{{ .OldTag }}' to '{{ .NewTag }}'\n{{ end -}}\n",
    "team/api '1.0' to '1.1'\nweb '2' to '3'\n",
  ],
  ['{{ range $i, $v := .list }}{{ if $i }},{{ end }}{{ $v }}{{ $.count }}{{ end }}', 'a3,b3,c3'],
  ['{{ range $k, $v := .map }}{{ $k }} {{ end }}{{ range .none }}x{{ else }}none{{ end }}', 'a inner z none'],
  ['{{ range 5 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}', '02'],
  [
    '{{ with .empty }}a{{ else with .map }}{{ .a }}{{ else }}c{{ end }}{{ with $x := .name }}{{ $x }}{{ end }}',
    'xMy_App',
  ],
  ['{{ $x := 1 }}{{ if true }}{{ $x = 2 }}{{ $x := 3 }}{{ end }}{{ $x }}', '2'],
  ['{{ and 1 0 (fail "no") }} {{ or .empty "b" (fail "no") }} {{ not .list }} {{ "z" | and 1 }}', '0 b false z'],
  [
    '{{ eq .name "a" "My_App" }} {{ ne 1 2 }} {{ lt "B" "a" }} {{ ge 2 3 }} {{ eq .none "a" }}',
    'true true true false false',
  ],
  [
    '{{ index .list 1 }} {{ index .map "inner" "deep" }} {{ len .map }} {{ len "é" }} {{ slice .list 1 }}',
    'b true 3 2 [b c]',
  ],
  [
    '{{ printf "%s|%5s|%-3d|%03d|%.3s|%q|%v|%t|%.2f|%x|%+d%%" "a" "b" 1 -2 .name "\\"\\n" .list true 1.5 255 1 }}',
    'a|    b|1  |-02|My_|"\\"\\n"|[a b c]|true|1.50|ff|+1%',
  ],
  [
    '{{ print 1 2 "a" 3 }} {{ println "a" 1 }}{{ urlquery "a b/é" }} {{ `}}\\` }} {{ "\\u00e9\\x41" }} {{ 010 }} {{ 0x10 }}',
    '1 2a3 a 1\na+b%2F%C3%A9 }}\\ éA 8 16',
  ],
  [
    '{{ .name | lower | replace "_" "-" | trunc 4 | quote }} {{ upper "a" }} {{ title "one two-x" }} {{ trunc -2 "abc" }}',
    '"my-a" A One Two-X bc',
  ],
  [
    '{{ trim " a " }}{{ trimAll "-." "-b." }}{{ trimPrefix "v" "v1" }}{{ trimSuffix "x" "cx" }}{{ nospace "d e" }}{{ trimAll "a" "aa" }}',
    'ab1cde',
  ],
  [
    '{{ contains "_" .name }} {{ hasPrefix "M" .name }} {{ hasSuffix "M" .name }} {{ substr 1 3 "abcd" }} {{ repeat 2 "ab" }}',
    'true true false bc abab',
  ],
  [
    '{{ splitList "/" "a/b" | last }} {{ (split "/" "a/b")._0 }} {{ join "+" .list }} {{ cat 1 "a" }} {{ squote 1 }}',
    "b a a+b+c 1 a '1'",
  ],
  [
    '{{ base "a/b.c" }} {{ dir "a/b/c" }} {{ dir "a" }} {{ ext "a/b.c" }}{{ "a\\nb" | nindent 2 }}',
    'b.c a/b . .c\n  a\n  b',
  ],
  [
    '{{ .none | default "d" }} {{ coalesce .empty 0 "c" }} {{ empty .list }} {{ ternary "y" "n" false }}',
    'd c false n',
  ],
  [
    '{{ dig "inner" "deep" 0 .map }} {{ dig "no" "d" .map }} {{ hasKey .map "z" }} [{{ get .map "no" }}] {{ keys .map | sortAlpha }}',
    'true d true [] [a inner z]',
  ],
  [
    '{{ first .list }} {{ rest .list }} {{ initial .list }} {{ append .list 1 }} {{ has "b" .list }} {{ dict "k" (list 1 "<") | toJson }}',
    'a [b c] [a b] [a b c 1] true {"k":[1,"\\u003c"]}',
  ],
  [
    '{{ add 1 "2" }} {{ add1 .count }} {{ sub 1 2 }} {{ mul 2 3 }} {{ int 2.7 }} {{ atoi "x" }} {{ toString 1 | len }}',
    '3 4 -1 6 2 0 1',
  ],
  [
    '{{ b64enc "hi" }} {{ b64dec "aGk=" }} {{ sha256sum "" | trunc 8 }} {{ sha1sum "" | trunc 8 }}',
    'aGk= hi e3b0c442 da39a3ee',
  ],
  [
    '{{ regexMatch "(?i)^my" .name }} {{ regexFind "[0-9]+" "v12.3" }} {{ regexReplaceAll "(a)(?P<n>x*)" "-ab-axx" "${n}$1$$$9" }}',
    'true 12 -a$b-xxa$',
  ],
  [
    '{{ regexReplaceAll "a*" "baac" "-" }} {{ regexReplaceAllLiteral "a" "ab" "$1" }} {{ replace "" "-" "ab" }}',
    '-b-c- $1b -a-b-',
  ],
];
