<?php

return ['paths' => [], 'compiled' => dirname(__DIR__) . '/bootstrap/cache'];
