module github.com/sparsedge/sparsedge/asm/_gen

go 1.27.0
