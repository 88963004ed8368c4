-- For init.lua, in Neovim 0.11 or later.
vim.filetype.add({ extension = { sasm = "sasm", ptx = "sasm" } })
vim.lsp.config("warpstep", { cmd = { "warpstep", "lsp" }, filetypes = { "sasm" } })
vim.lsp.enable("warpstep")
