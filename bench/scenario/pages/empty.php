<?php

/** Does nothing, so that what runs around a page can be measured. */

declare(strict_types=1);
