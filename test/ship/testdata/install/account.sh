# What a new account does with the commands under the prefix in $1.
set -eux
prefix=$1
cd
test "$(command -v dabs) $(command -v dim)" = "$prefix/bin/dabs $prefix/bin/dim"
git config --global user.name Newcomer
git config --global user.email newcomer@example.invalid
git init -q -b main shop
cd shop
echo hello >README
git add . && git commit -qm Start

dabs doctor
test "$(echo 'cat README' | dabs recipe sh)" = hello

trap 'dim controller stop' EXIT
dim doctor
dim project create shop --root app --url "$PWD" --ref main
dim workspace create shop task
dim exec task -- sh -ec 'git switch -qc greeting; echo world >>README; git commit -qam Greet; git push -q origin HEAD'
if dim exec task -- git push origin HEAD:main; then exit 1; fi
dim exec task -- dim review create --title Greet
dim review diff shop 1 | grep -q '^+world'
dim review approve shop 1
dim review merge shop 1
dim x git fetch -q "$(dim repo url shop app)" main
git show FETCH_HEAD:README | grep -qx world
dim ci runner enable shop # which starts the helper
dim workspace discard task --yes

man dabs | grep -q 'dabs worktrees'
man dim | grep -q 'dim review merge'
test -s "$prefix/share/paddock/schemas/dabs.schema.json"

dabs recipe wt --name feature
fish -c "set -p fish_complete_path $prefix/share/fish/vendor_completions.d; complete -C 'dabs land fe'; complete -C 'dim project show s'" >offered
grep -q ^feature offered
grep -q ^shop offered
bash -c '. /usr/share/bash-completion/bash_completion; __load_completion dabs || . "$0/share/bash-completion/completions/dabs"
  COMP_LINE="dabs recipe wtb" COMP_POINT=15 COMP_WORDS=(dabs recipe wtb) COMP_CWORD=2; __start_dabs 2>/dev/null; echo $COMPREPLY' "$prefix" | grep -qx wtbox
test "$(zsh -fc "fpath+=$prefix/share/zsh/site-functions; autoload compinit; compinit -uD; echo \$_comps[dabs] \$_comps[dim]")" = '_dabs _dim'
