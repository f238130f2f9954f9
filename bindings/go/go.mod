module verbatim

go 1.24
