-- Edits a file as a user would, through Neovim's own client, and prints what it saw as JSON.
local PATIENCE = 60000
local seen = { underlined = {}, fixes = {}, references = {} }

local function await(what, holds)
  assert(vim.wait(PATIENCE, holds, 10), "gave up waiting for " .. what)
end

local function whole_text()
  return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\n")
end

local function put_cursor_on(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search("\\V" .. text, "c") > 0, "there is no " .. text)
end

local function ask(method, more)
  local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
  local answer = vim.lsp.get_clients()[1]:request_sync(method, params, PATIENCE, vim.api.nvim_get_current_buf())
  return answer.result, answer.err
end

local function changing(what, act)
  local before = whole_text()
  act()
  await(what, function() return whole_text() ~= before end)
end

local function await_errors(count)
  await(count .. " errors", function() return #vim.diagnostic.get(0) == count end)
end

local function texts_at(locations)
  return vim.tbl_map(function(item)
    return { file = vim.fs.basename(item.filename), text = item.text:sub(item.col, item.end_col - 1) }
  end, vim.lsp.util.locations_to_items(locations, "utf-16"))
end

vim.lsp.config("warpstep", { on_exit = function(status) seen.exit_status = status end })
vim.cmd("filetype on")
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
local main = vim.api.nvim_get_current_buf()

await_errors(2)
vim.ui.select = function(actions, _, choose)
  table.insert(seen.fixes, actions[1].action.title)
  choose(actions[1])
end
for left = 1, 0, -1 do
  local first = vim.diagnostic.get(0)[1]
  table.insert(seen.underlined, vim.api.nvim_buf_get_text(0, first.lnum, first.col, first.end_lnum, first.end_col, {})[1])
  vim.fn.cursor(first.lnum + 1, 1)
  changing("a fix", vim.lsp.buf.code_action)
  await_errors(left)
end

put_cursor_on("add.u32")
seen.hover = ask("textDocument/hover").contents.value
await("a colour", function()
  seen.colour = vim.tbl_get(vim.lsp.semantic_tokens.get_at_pos() or {}, 1, "type")
  return seen.colour ~= nil
end)
put_cursor_on("twice")
seen.definition = texts_at({ (ask("textDocument/definition")) })[1]
seen.refusal = select(2, ask("textDocument/rename", { newName = "double" })).message
put_cursor_on("%value, 1")
for _, found in ipairs(texts_at(ask("textDocument/references", { context = { includeDeclaration = true } }))) do
  table.insert(seen.references, found.text)
end
changing("a new name", function() vim.lsp.buf.rename("sum") end)
vim.lsp.buf.format({ timeout_ms = PATIENCE })
vim.cmd("silent write")

-- The rest of the kernel has not been typed yet.
vim.api.nvim_buf_set_lines(0, 4, -1, false, { "    /* 𝛼 */ mul.u32 %a, %s" })
vim.o.virtualedit = "onemore"
vim.fn.cursor(5, 99)
local items = vim.tbl_filter(function(item) return item.label == "%sum" end, ask("textDocument/completion"))
vim.lsp.util.apply_text_edits({ items[1].textEdit }, main, "utf-16")
seen.completed = vim.fn.getline(5)
await("an error", function() return #vim.diagnostic.get(main) > 0 end)
vim.cmd("silent edit!")
await_errors(0)

-- An edit that has not been saved shows in the file that includes it.
vim.cmd.split(vim.fn.fnameescape(seen.definition.file))
await("the client", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
vim.fn.setline(2, "    ad.u32 %r, %n, %n;")
await("an error in the include", function() return #vim.diagnostic.get(main) > 0 end)
seen.in_include = vim.diagnostic.get(main)[1].message

vim.lsp.get_clients()[1]:stop()
await("the server's exit", function() return seen.exit_status ~= nil end)
io.write(vim.json.encode(seen))
