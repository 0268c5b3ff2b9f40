// Works a page as a user does, and reads back only what a user could see.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "./browser.js";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

const folder = process.env.VIEWER_PAGES ?? assert.fail("run .ci/run viewer, or set VIEWER_PAGES");
const browser = await launchBrowser();
after(() => browser.close());

/**
 * A test on one of the pages. It also fails on any error, dialog or request.
 * @param {string} title
 * @param {string} address As in `sample.html#task=3`.
 * @param {(viewer: Viewer, page: Page) => Promise<void>} body
 * @param {BrowserContextOptions} [options]
 */
export function viewerTest(title, address, body, options) {
  test(title, async () => {
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
    page.setDefaultTimeout(120_000);
    const url = new URL(address, pathToFileURL(join(folder, "/")));
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(`error: ${error.stack}`));
    page.on("console", (line) => line.type() === "error" && faults.push(`console: ${line.text()}`));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push("a dialog opened")));
    page.on("request", (request) => {
      if (new URL(request.url()).pathname !== url.pathname)
        faults.push(`request: ${request.url()}`);
    });
    try {
      await page.goto(url.href);
      assert.deepEqual(faults, []);
      await page.locator("#status").waitFor({ state: "hidden" });
      await body(new Viewer(page), page);
      assert.deepEqual(faults, []);
    } finally {
      await page.close();
    }
  });
}

/**
 * @param {number} actual
 * @param {number} expected
 * @param {number} slack
 */
export function assertNear(actual, expected, slack) {
  assert.ok(
    Math.abs(actual - expected) <= slack,
    `${actual} is not within ${slack} of ${expected}`,
  );
}

/** Times are microseconds. */
export class Viewer {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  async range() {
    const { from, to } = await this.page
      .locator("#range")
      .evaluate((range) => ({ ...range.dataset }));
    return {
      from: Number(from) / 1e3,
      to: Number(to) / 1e3,
      span: (Number(to) - Number(from)) / 1e3,
    };
  }

  /** @param {string} selector */
  async box(selector) {
    return (
      (await this.page.locator(selector).first().boundingBox()) ?? assert.fail(`no ${selector}`)
    );
  }

  /**
   * The point of the window that shows a moment of a named row.
   * @param {string} row
   * @param {number} time
   * @returns {Promise<[number, number]>}
   */
  async point(row, time) {
    const [plot, { from, span }] = [await this.box("#plot"), await this.range()];
    const name = await this.box(`.name:has(:text-is("${row}"))`);
    return [plot.x + ((time - from) / span) * plot.width, name.y + name.height / 2];
  }

  /**
   * @param {string} row
   * @param {number} time
   * @param {number | string} token The task that should be there.
   */
  async click(row, time, token) {
    await this.page.mouse.click(...(await this.point(row, time)));
    await this.selects(token);
  }

  /** @param {number | string} token */
  async selects(token) {
    await this.page
      .locator("#inspector > p.muted", { hasText: new RegExp(`^task ${token}\\b`) })
      .waitFor();
  }

  /**
   * @param {[number, number]} from
   * @param {[number, number]} to
   */
  async drag(from, to) {
    await this.page.mouse.move(...from);
    await this.page.mouse.down();
    await this.page.mouse.move(...to, { steps: 3 });
    await this.page.mouse.up();
  }

  /** @param {string} selector */
  async text(selector) {
    const texts = await this.page.locator(selector).allInnerTexts();
    return texts.join(" | ").replace(/\s+/g, " ");
  }

  /** Waits until what has happened so far is on the canvas. */
  async settle() {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
  }

  /**
   * How many of the canvas's pixels have one of the style sheet's colours, in a part of the window.
   * @param {string} colour
   * @param {{ x: number, y: number, width: number, height: number }} [area]
   */
  async count(colour, area) {
    await this.settle();
    return this.page.evaluate(([colour, area]) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
      canvas.style.color = `var(--${colour})`;
      const wanted = getComputedStyle(canvas).color.match(/\d+/g)?.map(Number) ?? [];
      const whole = canvas.getBoundingClientRect();
      const { x, y, width, height } = area ?? whole;
      const [left, top, across, down] = [x - whole.x, y - whole.y, width, height].map((length) =>
        Math.round(length * devicePixelRatio),
      );
      const data = canvas.getContext("2d")?.getImageData(left, top, across, down).data ?? [];
      let count = 0;
      for (let at = 0; at < data.length; at += 4) {
        count += Number(wanted.every((value, channel) => value === data[at + channel]));
      }
      return count;
    }, /** @type {const} */ ([colour, area]));
  }

  /**
   * Whether a moment of a row is drawn in a colour.
   * @param {string} row
   * @param {number} time
   * @param {string} colour
   */
  async shows(row, time, colour) {
    const [x, y] = await this.point(row, time);
    return (await this.count(colour, { x: x - 2, y: y - 8, width: 4, height: 16 })) > 0;
  }
}
