// Photographs the playground, and the report that is given, for `docs/pictures/draw`.
import { pathToFileURL } from "node:url";
import { launchBrowser, PLAYGROUND, repository, settled } from "./chromium.js";

const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1400, height: 700 } });
await page.goto(PLAYGROUND);
await settled(page);
await page.screenshot({ path: repository("docs/pictures/playground.png") });

await page.setViewportSize({ width: 1360, height: 1200 });
await page.goto(pathToFileURL(process.argv[2]).href);
await page.locator("td.code", { hasText: /ld\.shared.*stride/ }).click();
await page.screenshot({ path: repository("docs/pictures/report.png") });
await browser.close();
