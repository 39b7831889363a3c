"""Launch a real Firefox, driven through Marionette."""

from contextlib import contextmanager

from marionette_driver import Wait
from marionette_driver.marionette import Marionette

TIMEOUT_SECONDS = 40


@contextmanager
def launch_firefox(program, log_directory):
    """Yield a headless Firefox. `program` resolves an executable by name."""
    log_path = str(log_directory / "firefox.log")
    browser = Marionette(bin=program("firefox-esr"), port=0, headless=True, gecko_log=log_path)
    try:
        browser.start_session()
        yield browser
    finally:
        browser.quit(in_app=False, clean=True)
        browser.cleanup()


def wait_until(browser, condition):
    """Wait until the JavaScript expression `condition` is truthy in `browser`."""
    Wait(browser, TIMEOUT_SECONDS).until(
        lambda _: browser.execute_script(f"return {condition}"), message=condition
    )


def press_keys(browser, keys):
    browser.actions.sequence("key", "keyboard").send_keys(keys).perform()
